"""What every layer shares: layouts, element types, block formats, limits and the shaders' ABI."""
