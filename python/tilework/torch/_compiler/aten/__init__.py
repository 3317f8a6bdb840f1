"""The converters from ATen's operators to Tilework's nodes."""

from tilework.torch._compiler.aten import elementwise, images, movement, products, reductions

__all__ = ["elementwise", "images", "movement", "products", "reductions"]
