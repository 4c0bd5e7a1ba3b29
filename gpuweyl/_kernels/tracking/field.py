"""The numbers in a target's state."""

X, Y, WIDTH, HEIGHT = range(4)  # the centre and size, in pixels
COLUMNS, ROWS = 4, 5  # the template's size, in units
SPEED_X, SPEED_Y = 6, 7  # in pixels a frame
STATUS, CONFIDENCE = 8, 9
LESSONS = 10  # frames in which it was found
USUAL_FIT = 11
EDGES = 12  # the mean gradient in the target; zero if it is flat, and not finite if NaN is in it
LEVEL = 13  # its mean brightness
SEARCH_GAIN = 14  # makes the distance of the target's surroundings 1, on average
SWEEP = 15  # windows searched since the target was lost
UNIT_X, UNIT_Y = 16, 17  # a unit's size, as a share of the box's
JUMPED = 18  # 1 if it was last found by a scout
# From here, a box like the first four numbers: where a lost target's first scout has just seen it
# near its estimate. Its width is 0 otherwise. Other targets may read it while this one is regained.
CLAIM = 19
CLUTTER = 23  # the mean distance in the last window that was searched
MODEL = 24  # its row among the models
COUNT = 25

TRACKED, LOST, OUT_OF_FRAME = range(3)

# What a scout reports on a window.
FOUND_PROMISE, FOUND_X, FOUND_Y = range(3)  # the promise is the fit over the fit needed there
FOUND_SIZE = 3  # as a multiple of the target's
FOUND_SCOUTS = 4  # in the first report, the number of reports
FOUND_COUNT = 5
