package web

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"time"
)

// sealedCookie holds a T that its bearer can neither read nor alter, nor keep beyond its life.
type sealedCookie[T any] struct {
	name   string
	life   time.Duration
	secure bool
	cipher cipher.AEAD
}

type sealed[T any] struct {
	Value   T         `json:"value"`
	Expires time.Time `json:"expires"`
}

// newCookie derives a key from the secret and the name, so that no cookie can stand in for another.
func newCookie[T any](name string, life time.Duration, secure bool, secret []byte) (sealedCookie[T], error) {
	c := sealedCookie[T]{name: name, life: life, secure: secure}
	if secure {
		c.name = "__Host-" + name // which no other host of the domain can set
	}
	key, err := hkdf.Key(sha256.New, secret, nil, name, 32)
	if err != nil {
		return c, err
	}
	block, err := aes.NewCipher(key)
	if err == nil {
		c.cipher, err = cipher.NewGCMWithRandomNonce(block)
	}
	return c, err
}

func (c sealedCookie[T]) set(w http.ResponseWriter, value T) {
	plain, _ := json.Marshal(sealed[T]{value, time.Now().Add(c.life)}) // it holds nothing that could fail
	c.write(w, base64.RawURLEncoding.EncodeToString(c.cipher.Seal(nil, nil, plain, nil)), int(c.life.Seconds()))
}

func (c sealedCookie[T]) clear(w http.ResponseWriter) { c.write(w, "", -1) }

func (c sealedCookie[T]) write(w http.ResponseWriter, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{Name: c.name, Value: value, Path: "/", MaxAge: seconds, Secure: c.secure, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func (c sealedCookie[T]) get(r *http.Request) (value T, valid bool) {
	cookie, err := r.Cookie(c.name)
	if err != nil {
		return value, false
	}
	data, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err == nil {
		data, err = c.cipher.Open(nil, nil, data, nil)
	}
	var held sealed[T]
	if err != nil || json.Unmarshal(data, &held) != nil || time.Now().After(held.Expires) {
		return value, false
	}
	return held.Value, true
}
