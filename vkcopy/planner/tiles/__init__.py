"""Copies whose two sides run along different axes, which go through shared memory in tiles.

Something must work out where each of a tile's runs lies, and there are two places to do it.

    strips/   The shader does it, from the axes in its job. A plan takes microseconds and needs no
              upload, so this serves copies so small that planning could cost more than moving.
              It also serves odd transposes of narrow elements, as it writes whole sectors there.
    tables/   The host does it, and uploads tables. That takes most of a millisecond for each new
              layout, but the shader has less to do, so this serves other large copies.

dispatch.py says which copies want tiles, and of which kind.
"""
