package standin

import (
	"regexp"
	"slices"
)

// While the holder is an endpoint, an ingress reuses its connections to it. It would put visitors on a
// probe's, and go on reaching a pod that sleep has stopped. So on those two, an HTTP/1 client is asked to
// close after one answer. Any other lasts: its traffic may be all that the holder sees of a client with a pool.
//
// It is the answer that asks, not the request. A server that closes without saying so fails the next
// request, whereas a client that overlooks the field loses nothing.

var (
	// answerOpening matches any interim answers, such as 100 Continue, and then the status line of a final one.
	answerOpening = regexp.MustCompile(`^(?:HTTP/1\.1 10[02-9].*\r\n(?:.+\r\n)*\r\n)*(HTTP/1\.[01] [2-5]\d\d.*\r\n)?`)
	// boundChallenge has to be met on the same connection.
	boundChallenge = regexp.MustCompile(`(?i)\n(?:WWW|Proxy)-Authenticate: *(?:NTLM|Negotiate) +\w`)
)

// askToClose takes what a server has sent first. If that is only interim answers, the final one is
// still to come. Anything that it does not recognise stays as it is, such as half a status line.
func askToClose(sent []byte) (_ []byte, toCome bool) {
	match := answerOpening.FindSubmatch(sent)
	end := len(match[0])
	if match[1] == nil || boundChallenge.Match(sent) {
		return sent, match[1] == nil && end == len(sent)
	}
	// It goes first, since some clients read only the first field of a name.
	return slices.Concat(sent[:end], []byte("Connection: close\r\n"), sent[end:]), false
}
