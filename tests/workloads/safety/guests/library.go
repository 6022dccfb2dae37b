// A shared library whose garbage collector can stop the world only by signalling.
package main

import "C"

import (
	"runtime"
	"sync/atomic"
)

var stop int32
var nowhere *int

//go:noinline
func spinWithoutCalls() {
	for atomic.LoadInt32(&stop) == 0 {
	}
}

//export StopTheWorld
func StopTheWorld(times int) int {
	runtime.GOMAXPROCS(3)
	go spinWithoutCalls()
	go spinWithoutCalls()
	for i := 0; i < times; i++ {
		runtime.GC()
	}
	atomic.StoreInt32(&stop, 1)
	return times
}

//export RecoverFromNil
func RecoverFromNil() (result int) {
	defer func() {
		if recover() != nil {
			result = 1
		}
	}()
	return *nowhere
}

func main() {}
