// Package version names the release that this binary was built from.
package version

// Version is also the chart's version and the default image's tag. Release
// builds overwrite it with -ldflags -X.
var Version = "0.3.0"
