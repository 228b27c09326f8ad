"""Routes for a length that is new on each call, as a decoder's is.

Such a call never finds its signature in the cache, and planning it costs ten times the call. But
its layouts lie on a straight line: every extent and stride is `base + slope * length`. So is every
figure in its route, once the kernels' choices are fixed. We therefore plan the two ends of a range
of lengths, and get each route between them by interpolation:

    length      512 ............ 700 ............ 1023
    shape       (2, 512, 64)     (2, 700, 64)     (2, 1023, 64)
    route       planned          interpolated     planned

The checks need not run again. An inequality between straight lines that holds at both ends holds
between them, and so does an equality. But an equality may also hold at just one length. So a route
must not rely on one that holds at one end only, and its result must not depend on one that holds at
neither. Route functions of which that is true take part, and say so with `@growable`.

    families.py   finds the line that a signature lies on, and its range of lengths
    ranges.py     plans a range's ends, and interpolates

This serves a signature's first use, and those that follow while its length is the newest, as in a
decoder's layers. One that stays, or returns later, is planned exactly and cached.
"""
