find_program(CLANG clang REQUIRED DOC "The compiler of the BPF programs, version 14 or later")
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(architecture x86)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(architecture arm64)
else()
  message(FATAL_ERROR "faultd runs on x86-64 and arm64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# Makes NAME.skel.h, which declares struct NAME_bpf. Further arguments go to the compiler.
function(add_skeleton name source)
  cmake_path(ABSOLUTE_PATH source)
  add_custom_command(OUTPUT ${name}.skel.h
    COMMAND ${CLANG} -target bpf -mcpu=v3 -O2 -g -std=gnu11 -fno-strict-aliasing -Wall -Wextra ${werror}
      -Wno-unknown-warning-option -Wno-default-const-init-var-unsafe # libbpf 1.1's BPF_CORE_READ() trips it
      -D__TARGET_ARCH_${architecture} ${ARGN}
      -I${PROJECT_SOURCE_DIR}/include --sysroot=${CMAKE_SYSROOT}/
      -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
      -MD -MF ${name}.d -MT ${name}.skel.h -c ${source} -o ${name}.debug.o
    COMMAND ${BPFTOOL} gen object ${name}.bpf.o ${name}.debug.o # keeps BTF and drops DWARF
    COMMAND ${BPFTOOL} gen skeleton ${name}.bpf.o name ${name}_bpf > ${name}.skel.tmp
    COMMAND ${CMAKE_COMMAND} -E rename ${name}.skel.tmp ${name}.skel.h
    DEPENDS ${source} DEPFILE ${name}.d)
  set(headers ${headers} ${name}.skel.h PARENT_SCOPE)
endfunction()

add_skeleton(kvm kvm.bpf.c)
# daemon/capture/builds.c chooses among these.
add_skeleton(faults faults.bpf.c -DDIRECT_READS=false -DMAY_SAMPLE=false)
add_skeleton(faults_sampling faults.bpf.c -DDIRECT_READS=false -DMAY_SAMPLE=true)
if(architecture STREQUAL x86)
  add_skeleton(faults_direct faults.bpf.c -DDIRECT_READS=true -DMAY_SAMPLE=false)
  add_skeleton(faults_direct_sampling faults.bpf.c -DDIRECT_READS=true -DMAY_SAMPLE=true)
endif()

add_custom_target(skeleton_headers DEPENDS ${headers})
add_library(skeletons INTERFACE)
add_dependencies(skeletons skeleton_headers)
target_include_directories(skeletons SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
