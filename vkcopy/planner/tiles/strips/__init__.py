"""Plans for shaders/strips.comp, which finds its own way through a tile.

Memory is fast only in long runs. When the source runs along some axes and the destination along
others, a group reads a *tile* as *rows*, which are runs of the source, and writes it as *lines*,
which are runs of the destination. Take 8 RGB images whose height and width swap, so that
dst[image, x, y, colour] = src[image, y, x, colour]:

                  across: x, `width` places -->
                 +-------+-------+-------+                    A row is one y: all its colours,
     down: y,    | r g b | r g b | r g b |  <- a row          for `width` values of x.
     `height`    | r g b | r g b | r g b |
     units       +-------+-------+-------+                    A line is one x: all its colours,
        |        | r g b | r g b | r g b |  the next *step*   for `height` values of y.
        v        | r g b | r g b | r g b |  of the *strip*
                 +-------+-------+-------+                    The image is the *batch*.
                     ^ a line

The colour is in the tile's *core*: the short axes that it holds whole. A row holds some of them
as its *columns*, and the tile has a row for each place in the rest. Beyond the core, a row goes on
*across* and a line goes on *down*. Either may be several axes taken as one flat axis, so a tile has
the same size whatever their extents. If both want the same axis, as when interleaved pixels become
planes, it is *split*: a row takes `width` of it, and each unit down is one such piece.

One group copies a strip of a few steps down. The stages, each a pure function of those before:

    sides.py     which axes make runs on each side, and a sketch of that with rounded figures
    roles.py     the ways to deal out the axes: columns, across, rows, down and batch
    tile.py      the largest tile that fits, for given roles
    choice.py    the cheapest of those, cached by the sketch, so that a new length needs no search
    walk.py      strips, their order, and where they cut the lines
    dispatch.py  runs the stages, and packs the job

Every new length passes through them, so they make their records with tuple.__new__, which takes
half the time of a named tuple's own constructor.
"""
