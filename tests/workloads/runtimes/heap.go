// heap HOW MIB ROUNDS
package main

import (
	"os"
	"runtime"
	"strconv"
	"time"
)

var kept [][]byte
var numbers []int

func fill(mebibytes int) {
	for i := 0; i < mebibytes*16; i++ {
		block := make([]byte, 65536)
		for at := 0; at < len(block); at += 4096 {
			block[at] = 1
		}
		kept = append(kept, block)
	}
}

func main() {
	mebibytes, _ := strconv.Atoi(os.Args[2])
	rounds, _ := strconv.Atoi(os.Args[3])
	switch os.Args[1] {
	case "keep":
		fill(mebibytes)
	case "sized":
		numbers = make([]int, 0, mebibytes<<17)
		fallthrough
	case "append":
		for i := 0; i < mebibytes<<17; i++ {
			numbers = append(numbers, i)
		}
	case "bursts": // The scavenger returns each burst's memory in the lull after it.
		for round := 0; round < rounds; round++ {
			fill(mebibytes)
			kept = nil
			runtime.GC()
			runtime.GC()
			time.Sleep(200 * time.Millisecond)
		}
	}
}
