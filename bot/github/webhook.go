package github

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

const largestDelivery = 25 << 20

// The errors of [ParseWebhook].
var (
	ErrSignature = errors.New("the webhook's SHA-256 signature is missing or does not match GITHUB_WEBHOOK_SECRET")
	ErrTooLarge  = errors.New("the webhook is larger than 25 MB")
	ErrPayload   = errors.New("the webhook is malformed")
)

// The signature does not cover headers, and these two end up in keys and logs.
var headerPattern = regexp.MustCompile(`^[\w.-]{1,100}$`)

// ParseWebhook verifies a delivery and decodes it. Nothing passes without a matching SHA-256 signature, and
// nothing matches an empty secret. An event that this package does not know is a Delivery, not an error.
func ParseWebhook(r *http.Request, secret []byte) (Delivery, error) {
	body, err := verifiedBody(r, secret)
	if err != nil {
		return Delivery{}, err
	}
	guid, event := r.Header.Get("X-GitHub-Delivery"), r.Header.Get("X-GitHub-Event")
	if !headerPattern.MatchString(guid) || !headerPattern.MatchString(event) {
		return Delivery{}, fmt.Errorf("%w: it needs the headers X-GitHub-Delivery and X-GitHub-Event", ErrPayload)
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType == "application/x-www-form-urlencoded" {
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return Delivery{}, fmt.Errorf("%w: %w", ErrPayload, err)
		}
		body = []byte(form.Get("payload"))
	}
	delivery, err := ParseEvent(Event(event), body)
	if err != nil {
		return Delivery{}, err
	}
	delivery.GUID = guid
	return delivery, nil
}

func verifiedBody(r *http.Request, secret []byte) ([]byte, error) {
	encoded, ok := strings.CutPrefix(r.Header.Get("X-Hub-Signature-256"), "sha256=")
	signature, err := hex.DecodeString(encoded)
	if !ok || err != nil || len(signature) != sha256.Size || len(secret) == 0 {
		return nil, ErrSignature
	}
	if r.ContentLength > largestDelivery {
		return nil, ErrTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, largestDelivery+1))
	if _, cut := errors.AsType[*http.MaxBytesError](err); cut || len(body) > largestDelivery {
		return nil, ErrTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrPayload, err)
	}
	if !hmac.Equal(sign(secret, body), signature) {
		return nil, ErrSignature
	}
	return body, nil
}

func sign(secret, body []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(body)
	return mac.Sum(nil)
}
