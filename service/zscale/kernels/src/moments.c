/* Count, mean, M2 and extremes, in double-double arithmetic, for four columns at a time.
 *
 * Values are first summed as distances from a pivot (`Sums`), in one of two ways:
 *  - `sum_block` takes a block of one column without weights, and is the fast one;
 *  - `add_row` takes one weighted row at a time, so it suits groups and needs no buffer.
 * Sums then become `Moments`, which merge. No lane ever affects another one.
 */
#include "arrays.h"

typedef struct {
    Vec pivot, pivot_weight;
    Wide count, sum, squares, missing;
    Vec min, max; /* meaningless while the count is 0, so that zeroed memory is an empty `Sums` */
} Sums;

/* In the order of `FIELDS` in stats/moments.py. */
typedef struct {
    Wide count, mean, m2;
    Vec min, max, missing;
} Moments;

#define FIELDS ((int)(sizeof(Moments) / sizeof(Vec)))

/* Python holds moments as [FIELDS, size]. These two move the four from `index` on. */
INLINE Moments load_moments(const double *state, int64_t size, int64_t index) {
    Moments moments;
    for (int field = 0; field < FIELDS; field++)
        ((Vec *)&moments)[field] = load_first(state + field * size + index, size - index);
    return moments;
}

INLINE void store_moments(double *state, int64_t size, int64_t index, int64_t count, Moments moments) {
    for (int field = 0; field < FIELDS; field++) /* adding 0 turns -0 into 0 */
        store_first(state + field * size + index, count, ((Vec *)&moments)[field] + 0.0);
}

INLINE Moments choose_moments(Mask where, Moments a, Moments b) {
    for (int field = 0; field < FIELDS; field++)
        ((Vec *)&a)[field] = choose(where, ((Vec *)&a)[field], ((Vec *)&b)[field]);
    return a;
}

/* `start + step`. What is left when they cancel to within their rounding errors is 0. */
INLINE Wide moved_mean(Wide start, Wide step) {
    Wide mean = settle_ties(wide_add(start, step));
    Mask is_noise = (Mask)(absolute(mean.high) < absolute(step.high) * 0x1p-96);
    return wide_choose(is_noise, wide(splat(0)), mean);
}

static Moments moments_of(const Sums *sums) {
    Wide zero = wide(splat(0)), offset = wide_divide(sums->sum, sums->count);
    Wide m2 = wide_subtract(sums->squares, wide_multiply(sums->sum, offset));
    m2 = wide_choose((Mask)(m2.high < 0), zero, m2);
    Wide mean = moved_mean(wide(sums->pivot), offset);
    Moments moments = {sums->count, mean, m2, sums->min, sums->max, sums->missing.high};
    Moments empty = {zero, zero, zero, splat(INFINITY), splat(-INFINITY), sums->missing.high};
    return choose_moments((Mask)(sums->count.high == 0), empty, moments);
}

/* Merge as Chan, Golub and LeVeque (1979) do, moving the heavier side's mean. */
static Moments merged(Moments a, Moments b) {
    Mask swap = (Mask)(b.count.high > a.count.high);
    Moments heavy = choose_moments(swap, b, a), light = choose_moments(swap, a, b);
    heavy.min = minimum(a.min, b.min);
    heavy.max = maximum(a.max, b.max);
    heavy.missing = a.missing + b.missing;
    Mask is_unchanged = (Mask)(light.count.high == 0);
    if (!any(~is_unchanged)) return heavy;

    Moments both = heavy;
    both.count = wide_add(heavy.count, light.count);
    Wide distance = wide_subtract(light.mean, heavy.mean);
    Wide step = wide_multiply(distance, wide_divide(light.count, both.count));
    Wide between = wide_multiply(wide_multiply(step, heavy.count), distance);
    both.mean = moved_mean(heavy.mean, step);
    both.m2 = wide_add(wide_add(heavy.m2, light.m2), between);
    return choose_moments(is_unchanged, heavy, both);
}

/* Make `x` the pivot in these lanes. */
static void move_pivot(Sums *sums, Mask where, Vec x, Vec weight) {
    Mask is_first = where & (Mask)(sums->count.high == 0), has_sums = where & ~is_first;
    Wide shift = two_sum(sums->pivot, -x);
    Wide sum = wide_add(sums->sum, wide_multiply(sums->count, shift));
    Wide squares = wide_add(sums->squares, wide_multiply(wide_add(sums->sum, sum), shift));
    sums->sum = wide_choose(has_sums, sum, sums->sum);
    sums->squares = wide_choose(has_sums, squares, sums->squares);
    sums->pivot = choose(where, x, sums->pivot);
    sums->pivot_weight = choose(where, weight, sums->pivot_weight);
    sums->min = choose(is_first, x, sums->min);
    sums->max = choose(is_first, x, sums->max);
}

/* The pivot is always a value of nearly the largest weight. So the sum of squares exceeds M2 by a
 * factor of at most 16 times the number of values, and their difference keeps enough bits. */
INLINE void add_row(Sums *sums, Vec x, Vec weight) {
    Mask is_present = is_number(x);
    if (any(~is_present)) sums->missing = wide_add(sums->missing, wide(keep(~is_present, weight)));
    weight = keep(is_present, weight);
    Mask is_heavier = (Mask)(weight > sums->pivot_weight * 16);
    if (any(is_heavier)) move_pivot(sums, is_heavier, x, weight);

    x = choose((Mask)(weight > 0), x, sums->pivot);
    Wide distance = two_sum(x, -sums->pivot), weighted = wide_multiply(distance, wide(weight));
    sums->count = wide_add(sums->count, wide(weight));
    sums->sum = wide_add(sums->sum, weighted);
    sums->squares = wide_add(sums->squares, wide_multiply(weighted, distance));
    sums->min = minimum(x, sums->min);
    sums->max = maximum(x, sums->max);
}

/* What `Sums` holds for one column of one block. */
typedef struct {
    double pivot, count, sum, sum_error, squares, squares_error, min, max;
} BlockSums;

/* One field of the four `blocks` in scope, as a vector. */
#define ACROSS(field) ((Vec){blocks[0].field, blocks[1].field, blocks[2].field, blocks[3].field})

/* Subtracting the extreme nearer to 0 is exact if all values are within a factor of two of it.
 * If they are not, their spread is large enough to do without a pivot. */
INLINE double exact_pivot(double min, double max) {
    if (min > 0 && max <= 2 * min) return min;
    return max < 0 && min >= 2 * max ? max : 0;
}

/* Each accumulator starts at a bias that exceeds every partial sum. That makes the rounding error
 * of an addition cheap to find, and the errors are added up separately. */
INLINE void sum_distances(const double *x, int64_t count, bool has_gaps, Lookahead ahead, BlockSums *block) {
    double above = block->max - block->pivot, below = block->pivot - block->min;
    double reach = above > below ? above : below;
    Vec bias = splat(4 * BLOCK * reach), squares_bias = splat(2 * BLOCK * reach * reach);
    Vec sum[2] = {bias, bias}, squares[2] = {squares_bias, squares_bias};
    Vec sum_error[2] = {{0}}, squares_error[2] = {{0}}, pivot = splat(block->pivot);
    for (int64_t i = 0; i < count; i += 2 * LANES) {
        prefetch(ahead, i);
        for (int half = 0; half < 2; half++) {
            Vec distance = load(x + i + half * LANES) - pivot;
            if (has_gaps) distance = keep(is_number(distance), distance);
            Vec new_sum = sum[half] + distance, new_squares = fused(distance, distance, squares[half]);
            sum_error[half] += distance - (new_sum - sum[half]);
            squares_error[half] += fused(distance, distance, squares[half] - new_squares);
            sum[half] = new_sum;
            squares[half] = new_squares;
        }
    }
    block->sum = lane_sum((sum[0] - bias) + (sum[1] - bias));
    block->sum_error = lane_sum(sum_error[0] + sum_error[1]);
    block->squares = lane_sum((squares[0] - squares_bias) + (squares[1] - squares_bias));
    block->squares_error = lane_sum(squares_error[0] + squares_error[1]);
}

/* Only the count, the extremes and a rounded sum. `count` is a multiple of 8, and NaN is skipped. */
INLINE BlockSums scan_block(const double *x, int64_t count) {
    Vec min[2] = {splat(INFINITY), splat(INFINITY)}, max[2] = {-min[0], -min[0]};
    Vec sum[2] = {{0}};
    Mask present = {0};
    for (int64_t i = 0; i < count; i += 2 * LANES)
        for (int half = 0; half < 2; half++) {
            Vec value = load(x + i + half * LANES);
            min[half] = minimum(value, min[half]);
            max[half] = maximum(value, max[half]);
            sum[half] += keep(is_number(value), value);
            present -= is_number(value);
        }
    return (BlockSums){
        .count = (double)(present[0] + present[1] + present[2] + present[3]),
        .sum = lane_sum(sum[0] + sum[1]),
        .min = lane_min(minimum(min[0], min[1])),
        .max = lane_max(maximum(max[0], max[1])),
    };
}

/* Append NaN up to a multiple of 8, and return that. */
INLINE int64_t pad_block(double *x, int64_t count) {
    while (count % (2 * LANES)) x[count++] = NAN;
    return count;
}

static BlockSums sum_block(const double *x, int64_t count, Lookahead ahead) {
    BlockSums block = scan_block(x, count);
    if (block.count == 0) return (BlockSums){0};
    block.pivot = exact_pivot(block.min, block.max);
    if (block.count == (double)count) sum_distances(x, count, false, ahead, &block);
    else sum_distances(x, count, true, ahead, &block);
    return block;
}

/* `sum_block` for the pixels of images. Both are exact on these, so they give the same bits. */
static BlockSums sum_bytes(const uint8_t *x, int64_t count) {
    uint8_t min = UINT8_MAX, max = 0;
    int32_t sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        min = x[i] < min ? x[i] : min;
        max = x[i] > max ? x[i] : max;
        sum += x[i];
        squares += (int16_t)x[i] * (int16_t)x[i];
    }
    double pivot = exact_pivot(min, max), distances = sum - (double)count * pivot;
    return (BlockSums){pivot, (double)count, distances, 0, squares - pivot * (sum + distances), 0, min, max};
}

/* Turn the values of weight 0 into NaN. Returns how many others there are, or -1 unless all of
 * those have the weight 1. */
static int64_t apply_mask(double *restrict x, const double *restrict weight, int64_t count) {
    int64_t zeros = 0, ones = 0;
    for (int64_t i = 0; i < count; i++) {
        zeros += weight[i] == 0;
        ones += weight[i] == 1;
        x[i] = weight[i] == 0 ? NAN : x[i];
    }
    return zeros + ones == count ? ones : -1;
}

/* The moments of one block of the four columns from `column` on. */
static Moments measure_block(const Array *values, const Array *weights, int64_t row, int64_t count,
                             int64_t column) {
    double tile[LANES][BLOCK], mask[BLOCK], sizes[LANES] = {0}; /* sizes include missing values */
    bool is_tiled = !is_by_column(values);
    if (is_tiled) read_columns(values, row, count, column, tile);

    BlockSums blocks[LANES] = {0};
    for (int lane = 0; lane < smaller(LANES, values->width - column); lane++) {
        Array one = column_of(values, column + lane);
        Lookahead ahead = lookahead(values, row, column + lane);
        sizes[lane] = (double)count;
        if (!weights && is_contiguous(&one, row, count, UINT8, 1)) {
            blocks[lane] = sum_bytes((const uint8_t *)cell(&one, row, 0), count);
        } else if (!weights && count % (2 * LANES) == 0 && is_contiguous(&one, row, count, FLOAT64, 8)) {
            blocks[lane] = sum_block((const double *)cell(&one, row, 0), count, ahead);
        } else {
            if (!is_tiled) read_column(&one, row, count, 0, tile[lane]);
            if (weights) read_column(weights, row, count, column + lane, mask);
            if (weights) sizes[lane] = (double)apply_mask(tile[lane], mask, count);
            if (sizes[lane] > 0) blocks[lane] = sum_block(tile[lane], pad_block(tile[lane], count), ahead);
        }
    }
    Mask is_weighted = (Mask)(load(sizes) < 0);
    Sums sums = {
        .pivot = ACROSS(pivot),
        .count = wide(ACROSS(count)),
        .sum = two_sum(ACROSS(sum), ACROSS(sum_error)),
        .squares = two_sum(ACROSS(squares), ACROSS(squares_error)),
        .missing = wide(load(sizes) - ACROSS(count)),
        .min = ACROSS(min),
        .max = ACROSS(max),
    };
    if (!any(is_weighted)) return moments_of(&sums);

    Vec x[BLOCK], weight[BLOCK];
    Sums weighted = {0};
    read_rows(values, row, count, column, x);
    read_rows(weights, row, count, column, weight);
    for (int64_t i = 0; i < count; i++) add_row(&weighted, x[i], weight[i]);
    return choose_moments(is_weighted, moments_of(&weighted), moments_of(&sums));
}

/* Update the `ranges` of up to four columns. They are shaped [4, width], in the order of these arguments. */
INLINE void widen_ranges(double *ranges, int64_t width, int64_t columns, Vec count, Vec min, Vec max, Vec sum) {
    double *low = ranges + width, *high = low + width, *total = high + width;
    store_first(ranges, columns, load_first(ranges, columns) + count);
    store_first(low, columns, minimum(min + 0.0, load_first(low, columns)));
    store_first(high, columns, maximum(max + 0.0, load_first(high, columns)));
    store_first(total, columns, load_first(total, columns) + sum);
}

/* Merge rows `start` to `stop` of the columns `first` to `last` into `state`, block by block, and
 * update their `ranges` as `scan_columns` does. `weights` is shaped as `values`, or NULL. */
EXPORT void accumulate(const Array *values, const Array *weights, int64_t start, int64_t stop,
                       int64_t first, int64_t last, double *state, double *ranges) {
    /* Follow the memory. Each column's blocks come in the same order either way. */
    int64_t width = values->width, band = is_by_column(values) ? LANES : last - first;
    for (int64_t left = first; left < last; left += band)
        for (int64_t row = start; row < stop; row += BLOCK)
            for (int64_t column = left; column < left + band; column += LANES) {
                Moments block = measure_block(values, weights, row, smaller(BLOCK, stop - row), column);
                store_moments(state, width, column, last - column,
                              merged(load_moments(state, width, column), block));
                if (ranges)
                    widen_ranges(ranges + column, width, last - column, block.count.high, block.min, block.max,
                                 block.count.high * block.mean.high);
            }
}

/* Update the ranges of the four columns from `column` on with one block. */
static void scan_rows(const Array *values, int64_t row, int64_t count, int64_t column, double *ranges) {
    double tile[LANES][BLOCK];
    bool is_tiled = !is_by_column(values);
    if (is_tiled) read_columns(values, row, count, column, tile);

    BlockSums blocks[LANES] = {0};
    for (int lane = 0; lane < smaller(LANES, values->width - column); lane++) {
        Array one = column_of(values, column + lane);
        bool has_doubles = count % (2 * LANES) == 0 && is_contiguous(&one, row, count, FLOAT64, 8);
        if (!has_doubles && !is_tiled) read_column(&one, row, count, 0, tile[lane]);
        blocks[lane] = has_doubles ? scan_block((const double *)cell(&one, row, 0), count)
                                   : scan_block(tile[lane], pad_block(tile[lane], count));
    }
    widen_ranges(ranges + column, values->width, values->width - column,
                 ACROSS(count), ACROSS(min), ACROSS(max), ACROSS(sum));
}

/* Update each column's number of values, minimum, maximum and rounded sum. */
EXPORT void scan_columns(const Array *values, double *ranges) {
    int64_t rows = values->samples * values->length, width = values->width;
    int64_t band = is_by_column(values) ? LANES : width; /* follow the memory */
    for (int64_t left = 0; left < width; left += band)
        for (int64_t row = 0; row < rows; row += BLOCK)
            for (int64_t column = left; column < left + band; column += LANES)
                scan_rows(values, row, smaller(BLOCK, rows - row), column, ranges);
}

/* Add each row to the sums of its group, which are shaped [groups, ceil(width / 4)]. */
EXPORT void accumulate_groups(const Array *values, const Array *weights, const int64_t *groups,
                              int64_t first, int64_t last, Sums *sums) {
    int64_t rows = values->samples * values->length, per_group = (values->width + LANES - 1) / LANES;
    Vec x[BLOCK], weight[BLOCK];
    for (int64_t row = 0; row < rows; row += BLOCK)
        for (int64_t column = first; column < last; column += LANES) {
            int64_t count = smaller(BLOCK, rows - row);
            Sums *of_column = sums + column / LANES;
            read_rows(values, row, count, column, x);
            if (weights) read_rows(weights, row, count, column, weight);
            for (int64_t i = 0; i < count; i++) {
                const char *soon = (const char *)(of_column + groups[smaller(row + i + 8, rows - 1)] * per_group);
                for (size_t line = 0; line < sizeof(Sums); line += 64) __builtin_prefetch(soon + line, 1);
                add_row(of_column + groups[row + i] * per_group, x[i], weights ? weight[i] : splat(1));
            }
        }
}

/* Turn the sums of `accumulate_groups` into moments shaped [FIELDS, groups, width]. */
EXPORT void finish_groups(const Sums *sums, int64_t groups, int64_t width, double *state) {
    for (int64_t group = 0; group < groups; group++)
        for (int64_t column = 0; column < width; column += LANES)
            store_moments(state, groups * width, group * width + column, width - column, moments_of(sums++));
}

EXPORT void merge(const double *a, const double *b, int64_t size, double *state) {
    for (int64_t i = 0; i < size; i += LANES)
        store_moments(state, size, i, size - i, merged(load_moments(a, size, i), load_moments(b, size, i)));
}

/* M2 / (count - ddof), rounded once. */
EXPORT void variance(const double *state, int64_t size, double ddof, double *result) {
    for (int64_t i = 0; i < size; i += LANES) {
        Moments moments = load_moments(state, size, i);
        Wide divisor = wide_subtract(moments.count, wide(splat(ddof)));
        Vec exact = settle_ties(wide_divide(moments.m2, divisor)).high;
        /* Where the quotient is infinite, its correction is NaN. */
        store_first(result + i, size - i, choose(is_number(exact), exact, moments.m2.high / divisor.high));
    }
}
