"""Where a team keeps its intermediate results in its `work` array.

Loops run over whole vectors, so they read and write a little past a plane's contents.
"""

from gpuweyl._backend.cuda import BLOCK

ORIENTATIONS = 8
CHANNELS = ORIENTATIONS + 2  # and two of chroma
MOST_TENTS = 4
PHASES = 2  # samples along each axis of a unit
BINS = 2048  # of a colour histogram

PLANE = 3344  # holds a window
SMALL_PLANE = 528  # holds a patch, or a template
MAP = 32 * 32  # holds a value for each placement
SPAN = 64  # the most units along an axis of a window
TAP_TABLE = 5 * SPAN * PHASES * MOST_TENTS

PARTS = 32  # of a sum over the team; before them lies the draft of a state
COLUMN_TAPS = PARTS + BLOCK + 16
ROW_TAPS = COLUMN_TAPS + TAP_TABLE
SAMPLES = ROW_TAPS + TAP_TABLE
GRADIENTS = SAMPLES + PHASES**2 * PLANE  # a plane for each orientation, and their sum
BRIGHTNESS = GRADIENTS + (ORIENTATIONS + 1) * PLANE
CHROMA = BRIGHTNESS + PLANE
WINDOW = CHROMA + 2 * PLANE  # the channels, and then each unit's colour bin
LIKELIHOOD = WINDOW + (CHANNELS + 1) * PLANE
PATCH = LIKELIHOOD + PLANE
MISFITS = PATCH + (CHANNELS + 1) * SMALL_PLANE
FILTER_STEP = MISFITS + CHANNELS * SMALL_PLANE
DISTANCES = FILTER_STEP + CHANNELS * SMALL_PLANE
RESPONSES = DISTANCES + MAP
COLOURS = RESPONSES + MAP
FITS = COLOURS + MAP
NEIGHBOURS = FITS + MAP
ERRORS = NEIGHBOURS + 3 * 16
CHANGES = ERRORS + MAP
COUNTS = CHANGES + MAP
ROW = COUNTS + 2 * BINS  # on the CPU, four rows of the frame's width follow
