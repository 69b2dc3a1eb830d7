// Fills a buffer and has the runtime give it back, round after round.
package main

import "runtime/debug"

var buffer []byte

//go:noinline
func fillBuffer() {
	buffer = make([]byte, 1<<20)
	for at := 0; at < len(buffer); at += 4096 {
		buffer[at] = 1
	}
}

func main() {
	for round := 0; round < 100; round++ {
		fillBuffer()
		buffer = nil
		debug.FreeOSMemory()
	}
}
