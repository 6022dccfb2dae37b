"""Draws the Mandelbrot set: the arithmetic is in C, the colours are in Python."""

import zlib

import fractal

SIZE = 900


def shade(steps: int) -> bytes:
    return bytes((steps * 9 % 256, steps * 5 % 256, 255 - steps))


def render() -> bytearray:
    pixels = bytearray()
    for y in range(SIZE):
        row = fractal.row(2.4 * y / SIZE - 1.2, SIZE)
        for steps in row:
            pixels += shade(steps)
    return pixels


image = zlib.compress(render(), 9)
print(f"Drew {SIZE} by {SIZE} pixels in {len(image)} bytes.")
