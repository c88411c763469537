package load

import (
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// sessionBytes allows for a browser with one small page.
const sessionBytes = 256 << 20

var available = regexp.MustCompile(`MemAvailable:\s+(\d+) kB`)

// Room returns how many sessions fit in three quarters of the memory that is free, within a container's limit.
func Room() (int, error) {
	info, _ := os.ReadFile("/proc/meminfo")
	match := available.FindSubmatch(info)
	if match == nil {
		return 0, errors.New("this system does not say how much memory is free; give --at-once")
	}
	free, _ := strconv.ParseInt(string(match[1]), 10, 64)
	free <<= 10
	text, _ := os.ReadFile("/sys/fs/cgroup/memory.max")
	if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
		free = min(free, limit)
	}
	return max(1, int(free/4*3/sessionBytes)), nil
}
