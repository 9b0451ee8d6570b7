package standin

import (
	"cmp"
	"strings"

	"github.com/munnerz/goautoneg"
)

type mediaType string

const (
	textPlain       mediaType = "text/plain"
	applicationJSON mediaType = "application/json"
	textHTML        mediaType = "text/html"
)

// offers are in the order in which a wildcard takes them.
var offers = []string{string(textPlain), string(applicationJSON), string(textHTML)}

// negotiate picks the media type by the Accept headers. A client that accepts
// none of ours gets text: a 406 would hide the 503.
func negotiate(accept []string) mediaType {
	// Media types ignore case, and goautoneg does not.
	header := strings.ToLower(strings.Join(accept, ","))
	return cmp.Or(mediaType(goautoneg.Negotiate(header, offers)), textPlain)
}
