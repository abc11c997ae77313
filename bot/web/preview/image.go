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
	longestSide = 1200 // of what is shown
)

// Dimensions returns the size of an image, and whether it is one that can be drawn.
func Dimensions(data []byte) (size image.Point, drawable bool) {
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return size, false
	}
	return image.Pt(config.Width, config.Height), fits(config.Width, config.Height)
}

func fits(width, height int) bool { return width > 0 && height > 0 && width <= mostPixels/height }

func decode(data []byte) (image.Image, error) {
	if _, drawable := Dimensions(data); !drawable {
		return nil, ErrUnfit
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, ErrUnfit
	}
	return picture, nil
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
	marked, out := color.RGBA{214, 31, 105, 255}, image.NewRGBA(shrunk(size))
	for y := range size.Y {
		for x := range size.X {
			at, small := image.Pt(x, y), image.Pt(x*out.Rect.Dx()/size.X, y*out.Rect.Dy()/size.Y)
			pixel := pixelAt(b, at)
			if at.In(a.Bounds()) != at.In(b.Bounds()) || pixel != pixelAt(a, at) {
				out.SetRGBA(small.X, small.Y, marked)
			} else if out.RGBAAt(small.X, small.Y) != marked {
				grey := 255 - uint8((pixel[3]-(pixel[0]+pixel[1]+pixel[2])/3)>>10)
				out.SetRGBA(small.X, small.Y, color.RGBA{grey, grey, grey, 255})
			}
		}
	}
	return encode(out)
}

func pixelAt(picture image.Image, at image.Point) [4]uint32 {
	r, g, b, a := picture.At(at.X, at.Y).RGBA()
	return [4]uint32{r, g, b, a}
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
