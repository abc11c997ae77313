package preview

import (
	"bytes"
	"image"
	"image/color"
	_ "image/gif"  // a format that is previewed
	_ "image/jpeg" // likewise
	"image/png"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // likewise
)

const (
	mostPixels  = 25_000_000
	mostDecoded = 64 << 20 // bytes that one image may take in memory
	longestSide = 1200     // of what is shown
)

// Dimensions returns the size of an image, and whether it is one that can be drawn.
func Dimensions(data []byte) (size image.Point, drawable bool) {
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return size, false
	}
	return image.Pt(config.Width, config.Height), fits(config.Width, config.Height) && config.Width*config.Height*pixelBytes(config.ColorModel) <= mostDecoded
}

// pixelBytes is what a decoded image keeps of one pixel.
func pixelBytes(model color.Model) int {
	if _, paletted := model.(color.Palette); paletted {
		return 1
	}
	switch model {
	case color.GrayModel:
		return 1
	case color.RGBA64Model, color.NRGBA64Model:
		return 8
	}
	return 4
}

func fits(width, height int) bool { return width > 0 && height > 0 && width <= mostPixels/height }

func decode(data []byte) (image.RGBA64Image, error) {
	if _, drawable := Dimensions(data); !drawable {
		return nil, ErrUnfit
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	pixels, decoded := picture.(image.RGBA64Image)
	if err != nil || !decoded || pixels.Bounds().Empty() {
		return nil, ErrUnfit
	}
	return pixels, nil
}

// Picture draws an image again, as a PNG of bounded size.
func Picture(data []byte) ([]byte, error) {
	picture, err := decode(data)
	if err != nil {
		return nil, err
	}
	small := image.NewRGBA(shrunk(picture.Bounds().Size()))
	draw.ApproxBiLinear.Scale(small, small.Bounds(), picture, picture.Bounds(), draw.Src, nil)
	return encode(small)
}

// Difference returns a PNG of the later image, faded, in which every pixel that differs is marked. Shrinking loses no mark.
func Difference(before, after []byte) ([]byte, error) {
	a, err := decode(before)
	if err != nil {
		return nil, err
	}
	b, err := decode(after)
	if err != nil {
		return nil, err
	}
	size := a.Bounds().Union(b.Bounds()).Max
	if !fits(size.X, size.Y) {
		return nil, ErrUnfit
	}
	inA, inB := a.Bounds(), b.Bounds()
	marked, out := color.RGBA{214, 31, 105, 255}, image.NewRGBA(shrunk(size))
	for y := range size.Y {
		for x := range size.X {
			at, small := image.Pt(x, y), image.Pt(x*out.Rect.Dx()/size.X, y*out.Rect.Dy()/size.Y)
			pixel := b.RGBA64At(x, y)
			if at.In(inA) != at.In(inB) || at.In(inA) && pixel != a.RGBA64At(x, y) {
				out.SetRGBA(small.X, small.Y, marked)
			} else if out.RGBAAt(small.X, small.Y) != marked {
				grey := 255 - uint8((uint32(pixel.A)-(uint32(pixel.R)+uint32(pixel.G)+uint32(pixel.B))/3)>>10)
				out.SetRGBA(small.X, small.Y, color.RGBA{grey, grey, grey, 255})
			}
		}
	}
	return encode(out)
}

func shrunk(size image.Point) image.Rectangle {
	longest := max(size.X, size.Y, longestSide)
	return image.Rect(0, 0, max(size.X*longestSide/longest, 1), max(size.Y*longestSide/longest, 1))
}

func encode(picture image.Image) ([]byte, error) {
	var out bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, picture)
	return out.Bytes(), err
}
