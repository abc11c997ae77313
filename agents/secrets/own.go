package secrets

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
)

const (
	shortestCredential = 8
	// A credential of at least two fragments is random enough to be known by any one of them.
	fragmentSize = 20
	// pemPreamble is the part of a key's base64 that other keys of its kind can share.
	pemPreamble = 64
)

// needles returns the texts that give a credential away: itself and its fragments, plain and encoded.
func needles(credential string) (found [][]byte) {
	if credential = strings.TrimSpace(credential); len(credential) < shortestCredential {
		return nil
	}
	forms := []string{url.QueryEscape(credential), hex.EncodeToString([]byte(credential))}
	for _, piece := range append(fragments(credential), credential) {
		forms = append(forms, piece)
		// Where a piece starts in a longer text decides which of three encodings it has. The characters at each end depend
		// on its neighbours.
		for skip := range 3 {
			if whole := piece[skip:][:(len(piece)-skip)/3*3]; len(whole) >= shortestCredential {
				forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole)), base64.URLEncoding.EncodeToString([]byte(whole)))
			}
		}
	}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		found = append(found, printable([]byte(form)))
	}
	return found
}

// fragments cuts up the part of a credential that is its own.
func fragments(credential string) (pieces []string) {
	var parts []string
	if strings.HasPrefix(credential, "-----BEGIN") {
		seen := 0
		for line := range strings.Lines(strings.ReplaceAll(credential, `\n`, "\n")) {
			if line = strings.TrimSpace(line); !strings.HasPrefix(line, "-----") && !strings.Contains(line, ":") {
				parts = append(parts, line)
				seen += len(line)
			}
		}
		// A short key has little but its preamble and one more line.
		if len(parts) > 1 && seen > 2*pemPreamble {
			parts = parts[1:]
		} else if len(parts) > 0 {
			parts[0] = parts[0][min(len(parts[0]), pemPreamble*3/8):]
		}
	} else if last := credential[strings.LastIndexByte(credential, '.')+1:]; len(last) >= 2*fragmentSize {
		// In a token such as ghs_APPID_JWT, all but the signature is shared with others.
		parts = []string{last}
	}
	for _, part := range parts {
		for at := 0; at < len(part) && len(part) >= fragmentSize; at += fragmentSize {
			pieces = append(pieces, part[min(at, len(part)-fragmentSize):][:fragmentSize])
		}
	}
	return pieces
}

// findOwn finds our credentials. A match takes in the whole word around it, which may be the rest of the credential.
func (s Scanner) findOwn(text []byte) (found []match) {
	inWord := func(b byte) bool { return inBase64(b) || b == '.' }
	for _, needle := range s.own {
		for from := 0; ; {
			at := bytes.Index(text[from:], needle)
			if at < 0 {
				break
			}
			start, end := from+at, from+at+len(needle)
			for start > from && inWord(text[start-1]) {
				start--
			}
			for end < len(text) && (inBase64(text[end]) || text[end] == '.' && end+1 < len(text) && inBase64(text[end+1])) {
				end++
			}
			found, from = append(found, match{rule: OwnRule, secret: string(text[start:end]), start: start, end: end}), end
		}
	}
	return found
}
