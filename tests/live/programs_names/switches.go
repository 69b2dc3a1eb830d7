// Faults on each side of Go's stack switches: in C, in Go called from C, on the system stack and in the vDSO.
package main

/*
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>

extern void calledFromC(char *pages);

static char *fresh_pages(void) {
	char *pages = mmap(NULL, 100 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, 100 * 4096, MADV_NOHUGEPAGE);
	return pages;
}

static __attribute__((noinline)) void fill_in_c(void) {
	volatile char *pages = fresh_pages();

	for (int page = 0; page < 100; page++)
		pages[page * 4096] = 1;
}

static void unmap_vdso(void) {
	madvise((void *)getauxval(AT_SYSINFO_EHDR), 2 * 4096, MADV_DONTNEED);
}

static void call_back(void) {
	calledFromC(fresh_pages());
}
*/
import "C"

import (
	"runtime"
	"time"
	"unsafe"
)

//export calledFromC
func calledFromC(pages *C.char) {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(pages)), 100*4096)
	for page := 0; page < 100; page++ {
		bytes[page*4096] = 1
	}
}

//go:noinline
func callC() { C.fill_in_c() }

//go:noinline
func callThroughC() { C.call_back() }

// The runtime copies a growing stack while on the system stack.
//
//go:noinline
func growStack(depth int) byte {
	var local [256]byte
	if depth > 0 {
		local[depth%256] = growStack(depth - 1)
	}
	return local[1]
}

// Another thread may read the clock first, so this tries many times.
//
//go:noinline
func readClock() {
	for i := 0; i < 100; i++ {
		C.unmap_vdso()
		time.Now()
	}
}

func main() {
	done := make(chan bool)

	runtime.LockOSThread() // so that the goroutine below runs in another thread
	callC()
	go func() {
		callC()
		done <- true
	}()
	<-done
	callThroughC()
	readClock()
	growStack(100)
}
