package llm

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
)

// source returns lines of plausible code.
func source(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "\tif err := store.Append(ctx, events[%d]); err != nil { return fmt.Errorf(\"append: %%w\", err) }\n", i)
	}
	return text.String()
}

var noise = func() []byte {
	data := make([]byte, 1500)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func spelled(alphabet string) string {
	text := make([]byte, len(noise))
	for i, b := range noise {
		text[i] = alphabet[int(b)%len(alphabet)]
	}
	return string(text)
}

// samples are texts with their true counts under OpenAI's o200k_base and cl100k_base encodings.
var samples = []struct {
	name, text    string
	o200k, cl100k int
}{
	{"source", source(50), 1350, 1350},
	{"prose", strings.Repeat("The review is posted only if every line of the change was read. ", 50), 701, 701},
	{"minified", strings.Repeat("function(e,t){var n=e.length,r=0;for(;r<n;r++)t[r]=e[r]&255|n>>3;return t},", 30), 990, 990},
	{"base64", base64.StdEncoding.EncodeToString(noise), 1350, 1432},
	{"hex", hex.EncodeToString(noise), 1701, 1696},
	{"digits", spelled("0123456789"), 500, 500},
	{"letters", spelled("abcdefghijklmnopqrstuvwxyz"), 784, 814},
	{"Chinese", strings.Repeat("如果文件不存在，这个函数会返回一个错误。", 50), 501, 600},
	{"Japanese", strings.Repeat("ファイルが存在しない場合、この関数はエラーを返します。", 50), 850, 1200},
	{"Russian", strings.Repeat("Функция возвращает ошибку, если файл не найден. ", 50), 651, 701},
	{"spaces", strings.Repeat(" ", 2000), 17, 16},
	{"a rule", strings.Repeat("-", 2000), 31, 31},
	{"a drawn rule", strings.Repeat("─", 2000), 125, 250},
	{"one letter", strings.Repeat("a", 2000), 250, 250},
	{"the alphabet", strings.Repeat("abcdefghijklmnopqrstuvwxyz", 80), 80, 80},
	{"empty comments", strings.Repeat("//\n", 1000), 501, 1000},
	{"contractions", strings.Repeat("don't ", 500), 501, 1001},
}
