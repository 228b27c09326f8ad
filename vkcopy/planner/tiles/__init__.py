"""Plans for shaders/tiled.comp, which follows tables that the host works out.

It takes the large copies whose runs are too short or too broken for the other kernels, and a
plan costs most of a millisecond.

A tile is any box of the array. Its *source rows* go into shared memory as they are, in
aligned chunks. Its *destination rows* are gathered from there, element by element: an element's
position is the sum of one for its row and one for its column, and the tables list both.
For a box of 3 by 4 in a transposed matrix:

    source rows        shared memory            destination rows    position   columns
    a b c d ...   ->   . a b c d . . . .   ->   a e i ...           1          +0 +9 +18
    e f g h ...        . e f g h . . . .        b f j ...           2
    i j k l ...        . i j k l . . . .        c g k ...           3
                                                d h l ...           4

The stages, each a pure function of those before:

    extents.py    the box: the cheapest whose source rows take about the room that there is
    rows.py       how far neighbouring tiles overlap, and each side's rows
    placement.py  the tables' sizes, and where the rows lie in shared memory
    encode.py     the tables' bytes
    dispatch.py   shrinks the box until all that fits, orders the tiles, and packs the job
"""
