#!/bin/sh
# build.sh OUT: builds these programs in each way that naming has to cope with.
set -eu
here=$(dirname "$(realpath "$0")")
mkdir -p "$1"
cd "$1"
rm -rf debug

# From gcc 14 on, -O2 unrolls small loops, which would split a store's faults between two instructions.
compile() {
    compiler=$1
    shift
    "$compiler" -O2 -g -D_GNU_SOURCE=1 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-unroll-loops "$@"
}

# split NAME: moves its symbols and DWARF to debug/NAME.debug, leaving a link.
split() {
    objcopy --only-keep-debug "$1" "debug/$1.debug"
    objcopy --strip-all --add-gnu-debuglink="debug/$1.debug" "$1"
}

# without_sections FROM TO: zeroes the ELF header's fields for them.
without_sections() {
    cp "$1" "$2"
    dd if=/dev/zero of="$2" bs=1 seek=40 count=8 conv=notrunc status=none
    dd if=/dev/zero of="$2" bs=1 seek=60 count=4 conv=notrunc status=none
}

compile gcc -fPIC -c "$here/fill.c" -o fill.o
for linker in bfd lld mold; do
    gcc -fuse-ld=$linker -pie fill.o -o $linker-pie
    gcc -fuse-ld=$linker -no-pie fill.o -o $linker-fixed
    gcc -fuse-ld=$linker -static -Wl,--build-id fill.o -o $linker-static
    gcc -fuse-ld=$linker -shared fill.o -o $linker-shared
done
for style in gnu sysv; do
    gcc -shared -Wl,--hash-style=$style fill.o -o $style-hash
    without_sections $style-hash $style-hash-no-sections
done
gcc -Wl,-z,ibtplt fill.o -o ibt
gcc -gz fill.o -o compressed
gcc -gz=zlib-gnu fill.o -o compressed-gnu
gcc -s fill.o -o stripped
gcc -Wl,--build-id=none fill.o -o no-id
compile gcc -gdwarf-4 "$here/fill.c" -o gcc-dwarf4
compile gcc -flto "$here/fill.c" -o gcc-lto
for version in 4 5; do
    for split_by in gcc clang; do
        compile $split_by -gsplit-dwarf -gdwarf-$version -c "$here/fill.c" -o $split_by-split$version.o
        gcc $split_by-split$version.o -o $split_by-split$version
    done
done
# Packages whose second unit is the one that faults. GNU dwp knows only DWARF 4.
for packed in gcc:4:dwp clang:4:llvm-dwp clang:5:llvm-dwp; do
    split_by=${packed%%:*} version=$(echo "$packed" | cut -d: -f2)
    name=$split_by-packed$version
    compile "$split_by" -gsplit-dwarf "-gdwarf-$version" -Dmain=unused_main -c "$here/folded.c" -o "$name.o"
    gcc "$name.o" "$split_by-split$version.o" -o "$name"
    "${packed##*:}" -o "$name.dwp" "$name.dwo" "$split_by-split$version.dwo"
done
for linker in bfd lld; do
    compile gcc -fuse-ld=$linker -fPIC -shared fill.o "$here/jvm_tables.c" -o $linker-jvm
done
compile clang -ffunction-sections -c "$here/folded.c" -o folded.o
for linker in gold lld mold; do
    gcc -fuse-ld=$linker -Wl,--icf=all folded.o -o $linker-folded
done
compile musl-gcc "$here/library_calls.c" -o musl
compile musl-gcc -static "$here/library_calls.c" -o musl-static
objcopy --strip-all musl-static musl-stripped
compile gcc -fno-asynchronous-unwind-tables "$here/fill.c" -o debug-frame
compile clang -gdwarf-4 "$here/fill.c" -o clang-dwarf4
compile clang -gdwarf-5 -ffunction-sections "$here/fill.c" -o clang-dwarf5
compile gcc -DFILL=fill_other "$here/fill.c" -o other
compile gcc -DFILL=fill_other -Wl,--build-id=none "$here/fill.c" -o other-no-id
compile gcc -DFILL=fill_other -fPIC -shared "$here/fill.c" -o other-shared
echo 'int twice(int n) { return 2 * n; }' | compile gcc -m32 -shared -nostdlib -x c - -o i386

# A function that the linker discards, long enough for its lines to lie over the code that is kept.
{
    echo "#include \"$here/fill.c\""
    echo 'void discarded(volatile char *bytes) {'
    seq -f 'bytes[%g] = 1;' 2000
    echo '}'
} | compile gcc -ffunction-sections -Wl,--gc-sections -x c - -o collected

mkdir debug
cp bfd-pie linked
cp no-id linked-no-id
cp lld-static linked-static
cp other linked-other
cp other-no-id linked-other-no-id
cp bfd-pie dwz
cp other dwz-other
dwz -m debug/common.debug -M /usr/lib/debug/.dwz/common.debug dwz dwz-other
cp bfd-pie dwz-here
cp other dwz-other
dwz -m debug/here.debug -M "$PWD/debug/here.debug" dwz-here dwz-other
for name in linked linked-static linked-no-id linked-other linked-other-no-id dwz; do
    split $name
done
objcopy --only-keep-debug bfd-pie mini.symbols
objcopy --strip-debug mini.symbols
xz -f mini.symbols
objcopy --strip-all --add-section .gnu_debugdata=mini.symbols.xz bfd-pie mini

gcc -nostdlib -static "$here/frames.S" -o frames
compile gcc -nostdlib -static "$here/brief.c" -o brief
arm64() {
    clang --target=aarch64-linux-gnu -O2 -fPIC -shared -nostdlib -fuse-ld=lld "$@"
}
arm64 "$here/arm64_frames.S" -o arm64-frames
arm64 "$here/arm64_accesses.S" -o arm64-accesses
arm64 -Wl,-z,pac-plt,-z,force-bti,--noinhibit-exec "$here/arm64_frames.S" -o arm64-signed-plt 2>/dev/null
arm64 -mbranch-protection=standard "$here/arm64_calls.c" -o arm64-eh-frame
arm64 -mbranch-protection=standard -fno-asynchronous-unwind-tables -fno-unwind-tables "$here/arm64_calls.c" -o arm64-bare
compile g++ "$here/fill.cpp" -o cpp
compile gcc "$here/load_plugins.c" -o load_plugins
for name in jit jit_placed copied_text odd_frames; do
    compile gcc "$here/$name.c" -o $name
done
compile gcc -D_FILE_OFFSET_BITS=64 "$here/stalling_fs.c" -lfuse3 -o stalling_fs

/usr/bin/rustc -C opt-level=s -g -C prefer-dynamic "$here/fill.rs" -o rust
/usr/bin/rustc -C opt-level=s -g -C prefer-dynamic -C symbol-mangling-version=v0 "$here/fill.rs" -o rust-v0

export GOCACHE="$PWD/go-cache" GOPATH="$PWD/go-path" GOPROXY=off GOFLAGS=
/usr/bin/go build -o go "$here/fill.go"
strip go -o go-stripped
/usr/bin/go build -buildmode=pie -ldflags=-linkmode=external -o go-external "$here/fill.go"
strip go-external -o go-external-stripped
/usr/bin/go build -buildmode=pie -ldflags='-w -linkmode=external -extldflags=-fuse-ld=lld' -o go-lld "$here/fill.go"
without_sections go-lld go-no-sections
/usr/bin/go build -o go-switches "$here/switches.go"
