// Writes to 100 fresh pages from a function that has another inlined into it.
package main

import "syscall"

func poke(pages []byte, page int) {
	pages[page*4096] = 1 // line: poke
}

//go:noinline
func fillPages(pages []byte) {
	for page := 0; page < len(pages)/4096; page++ {
		poke(pages, page) // line: fill
	}
}

func main() {
	pages, err := syscall.Mmap(-1, 0, 100*4096, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		panic(err)
	}
	syscall.Madvise(pages, syscall.MADV_NOHUGEPAGE)
	fillPages(pages) // line: main
}
