// ggml's block formats. FORMAT is ggml's number for the type.

const uint Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8, IQ4_NL = 20, MXFP4 = 39;
const uint Q2_K = 10, Q3_K = 11, Q4_K = 12, Q5_K = 13, Q6_K = 14, IQ4_XS = 23;

// Of the formats with 32 elements a block.
const bool HAS_MINIMUM = FORMAT == Q4_1 || FORMAT == Q5_1;
const bool HAS_FIFTH_BITS = FORMAT == Q5_0 || FORMAT == Q5_1;
const uint CODES_AT = BLOCK_BYTES - (FORMAT == Q8_0 ? 32 : 16);

const bool HAS_LEVELS = FORMAT == IQ4_NL || FORMAT == IQ4_XS || FORMAT == MXFP4;
const int IQ4_LEVELS[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
const int MXFP4_LEVELS[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
