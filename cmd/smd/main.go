// Command smd is a high-availability service manager.
package main

func main() {}
