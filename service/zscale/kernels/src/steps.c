/* The arithmetic steps of a transform, and the checks of their results, in one pass.
 *
 * Each operation is rounded by itself, in float64, so that a stored version always gives the same
 * bits: no reciprocal replaces a division, and nothing is fused.
 */
#include "arrays.h"

/* In the order of `PARAMETERS` in steps.py, which is that of the forward direction. */
enum { FILL, CENTER, SCALE, LOW, HIGH, GAMMA, BETA, PARAMETERS };
enum { HAS_INFINITY = 1, HAS_FAR = 2, HAS_NAN = 4, HAS_LOW = 8 };

#define BIT(parameter) (1 << (parameter))
#define STANDARDIZE (BIT(CENTER) | BIT(SCALE))
#define BACKWARD BIT(PARAMETERS)
#define MIN_ROW_WIDTH 16 /* narrower rows are quicker to work through column by column */

typedef struct {
    const double *data; /* NULL if the step is absent */
    int64_t group_step, feature_step; /* 0 along an axis that shares one value */
} Parameter;

/* A run of values along a row or a column, with its parameters. */
typedef struct {
    int program; /* a bit for each parameter that is present, and BACKWARD */
    const double *parameter[PARAMETERS];
    int64_t index_mask[PARAMETERS]; /* 0 if `parameter` is one vector that serves the whole run */
    Vec lowest_value, largest_score, largest_result;
    Mask is_complete;
    Lookahead ahead;
    double buffer[PARAMETERS][BLOCK];
} Line;

INLINE void share_parameter(Line *line, int which, double value) {
    *(Vec *)line->buffer[which] = splat(value);
    line->parameter[which] = line->buffer[which];
    line->index_mask[which] = 0;
}

/* Transform `count` contiguous floats or doubles. `count` is a multiple of four. */
INLINE void run_program(Line *line, int program, const void *from, bool from_floats, void *to,
                        bool to_floats, int64_t count) {
    const double *parameter[PARAMETERS];
    int64_t index_mask[PARAMETERS];
    for (int which = 0; which < PARAMETERS; which++) {
        parameter[which] = line->parameter[which];
        index_mask[which] = line->index_mask[which];
    }
    Vec lowest_value = line->lowest_value, largest_score = line->largest_score, largest_result = line->largest_result;
    Mask is_complete = line->is_complete;
    Lookahead ahead = line->ahead;
#define HAS(which) (program & BIT(which))
#define GET(which) load(parameter[which] + (i & index_mask[which]))
    for (int64_t i = 0; i < count; i += LANES) {
        Vec x = from_floats ? widen(((const FloatVec *)from)[i / LANES]) : load((const double *)from + i);
        prefetch(ahead, i);
        if (program & BACKWARD) {
            if (HAS(BETA)) x -= GET(BETA);
            if (HAS(GAMMA)) x /= GET(GAMMA);
            if (HAS(CENTER)) x = x * GET(SCALE) + GET(CENTER);
        } else {
            lowest_value = minimum(x, lowest_value);
            if (HAS(FILL)) x = choose(is_number(x), x, GET(FILL));
            if (HAS(CENTER)) x = (x - GET(CENTER)) / GET(SCALE);
            largest_score = maximum(absolute(x), largest_score);
            if (HAS(LOW)) {
                x = choose(is_number(x), maximum(x, GET(LOW)), x);
                x = choose(is_number(x), minimum(x, GET(HIGH)), x);
            }
            if (HAS(GAMMA)) x *= GET(GAMMA);
            if (HAS(BETA)) x += GET(BETA);
        }
        largest_result = maximum(absolute(x), largest_result);
        is_complete &= is_number(x);
        if (to_floats) ((FloatVec *)to)[i / LANES] = __builtin_convertvector(x, FloatVec);
        else ((Vec *)to)[i / LANES] = x;
    }
    line->lowest_value = lowest_value;
    line->largest_score = largest_score;
    line->largest_result = largest_result;
    line->is_complete = is_complete;
}

/* Fill the last vector with copies of the last value, which change the outcome of no check. */
INLINE void pad(double *x, int64_t count) {
    for (; count % LANES; count++) x[count] = x[count - 1];
}

/* Transform at most BLOCK values. They go through a buffer unless they fill whole vectors. */
static void transform_line(Line *line, const char *from, int64_t from_type, int64_t from_stride,
                           char *to, int64_t to_type, int64_t to_stride, int64_t count) {
    double buffer[BLOCK];
    line->ahead = (Lookahead){(uintptr_t)from + BLOCK * from_stride, from_stride};
    bool is_whole = count % LANES == 0;
    bool reads_directly = is_whole && holds_adjacent_floats(from_type, from_stride);
    bool writes_directly = is_whole && holds_adjacent_floats(to_type, to_stride);
    if (!reads_directly) {
        read_values(from, from_type, from_stride, count, buffer);
        pad(buffer, count);
    }
    const void *source = reads_directly ? (const void *)from : buffer;
    void *target = writes_directly ? (void *)to : buffer;
    bool from_floats = reads_directly && from_type == FLOAT32, to_floats = writes_directly && to_type == FLOAT32;
    int64_t padded = (count + LANES - 1) / LANES * LANES;
    /* A constant program gives the most common transform a loop of its own. */
    if (line->program == STANDARDIZE) run_program(line, STANDARDIZE, source, from_floats, target, to_floats, padded);
    else run_program(line, line->program, source, from_floats, target, to_floats, padded);
    if (writes_directly) return;
    if (to_type == FLOAT32) for (int64_t i = 0; i < count; i++) *(float *)(to + i * to_stride) = (float)buffer[i];
    else for (int64_t i = 0; i < count; i++) *(double *)(to + i * to_stride) = buffer[i];
}

/* The arguments of one call. */
typedef struct {
    Array values, result;
    const int64_t *groups; /* of each sample; NULL if all are in group 0 */
    int64_t rows_per_sample;
    const int64_t *value_columns, *result_columns; /* of each feature; NULL if that is its index */
    int64_t features, is_backward;
    double far; /* the largest standardized value that is not reported */
    double low; /* the largest input value that is reported */
    Parameter parameters[PARAMETERS];
} Transform;

INLINE int64_t group_of(const Transform *call, int64_t row) {
    if (!call->groups) return 0;
    return call->groups[call->rows_per_sample == 1 ? row : row / call->rows_per_sample];
}

static void transform_row(const Transform *call, Line *line, int64_t row) {
    const Array *values = &call->values, *result = &call->result;
    int64_t group = group_of(call, row);
    for (int64_t feature = 0; feature < call->features; feature += BLOCK) {
        int64_t count = smaller(BLOCK, call->features - feature);
        for (int which = 0; which < PARAMETERS; which++) {
            Parameter parameter = call->parameters[which];
            if (!parameter.data) continue;
            const double *first = parameter.data + group * parameter.group_step;
            if (!parameter.feature_step) {
                share_parameter(line, which, *first);
                continue;
            }
            line->index_mask[which] = -1;
            line->parameter[which] = first + feature;
            if (count % LANES) {
                line->parameter[which] = memcpy(line->buffer[which], first + feature, count * sizeof *first);
                pad(line->buffer[which], count);
            }
        }
        transform_line(line, cell(values, row, feature), values->type, values->column_stride,
                       cell(result, row, feature), result->type, result->column_stride, count);
    }
}

static void transform_column(const Transform *call, Line *line, int64_t feature, int64_t start, int64_t stop) {
    Array from = column_of(&call->values, call->value_columns ? call->value_columns[feature] : feature);
    Array to = column_of(&call->result, call->result_columns ? call->result_columns[feature] : feature);
    for (int64_t row = start, count; row < stop; row += count) {
        count = run_length(&to, row, run_length(&from, row, smaller(BLOCK, stop - row)));
        bool is_one_sample = call->groups && row % call->rows_per_sample + count <= call->rows_per_sample;
        for (int which = 0; which < PARAMETERS; which++) {
            Parameter parameter = call->parameters[which];
            if (!parameter.data) continue;
            const double *first = parameter.data + feature * parameter.feature_step;
            if (!call->groups || !parameter.group_step || is_one_sample) {
                share_parameter(line, which, first[group_of(call, row) * parameter.group_step]);
                continue;
            }
            for (int64_t i = 0; i < count; i++)
                line->buffer[which][i] = first[group_of(call, row + i) * parameter.group_step];
            pad(line->buffer[which], count);
            line->parameter[which] = line->buffer[which];
            line->index_mask[which] = -1;
        }
        transform_line(line, cell(&from, row, 0), from.type, from.row_stride,
                       cell(&to, row, 0), to.type, to.row_stride, count);
    }
}

/* Transform the rows from `start` to `stop`. Returns the HAS_ flags. */
EXPORT int64_t transform(const Transform *call, int64_t start, int64_t stop) {
    Line line;
    memset(&line, 0, __builtin_offsetof(Line, buffer));
    line.is_complete = ~line.is_complete;
    line.program = call->is_backward ? BACKWARD : 0;
    for (int which = 0; which < PARAMETERS; which++)
        if (call->parameters[which].data) line.program |= BIT(which);

    bool by_column = call->values.columns || (is_by_column(&call->values) && stop - start >= MIN_ROW_WIDTH);
    if (!by_column && !call->value_columns && !call->result_columns && call->features >= MIN_ROW_WIDTH) {
        for (int64_t row = start; row < stop; row++) transform_row(call, &line, row);
    } else {
        int64_t band = by_column ? 64 * BLOCK : BLOCK / 4; /* rows that are finished together */
        for (int64_t row = start; row < stop; row += band)
            for (int64_t feature = 0; feature < call->features; feature++)
                transform_column(call, &line, feature, row, smaller(row + band, stop));
    }

    double score = lane_max(line.largest_score), result = lane_max(line.largest_result);
    if (call->result.type == FLOAT32) result = (float)result;
    return (score == INFINITY || result == INFINITY ? HAS_INFINITY : 0) |
           (line.program & BIT(CENTER) && score > call->far ? HAS_FAR : 0) |
           (lane_min(line.lowest_value) <= call->low ? HAS_LOW : 0) |
           (any(~line.is_complete) ? HAS_NAN : 0);
}
