#include "arrays.h"

/* The loop over adjacent values is written apart, so that the compiler vectorizes it. */
#define CONVERT(T)                                                                  \
    if (stride == sizeof(T))                                                        \
        for (int64_t i = 0; i < count; i++) to[i] = (double)((const T *)from)[i];   \
    else                                                                            \
        for (int64_t i = 0; i < count; i++) to[i] = (double)*(const T *)(from + i * stride)

void read_values(const char *from, int64_t type, int64_t stride, int64_t count, double *restrict to) {
    switch (type) {
    case FLOAT64: CONVERT(double); break;
    case FLOAT32: CONVERT(float); break;
    case INT8: CONVERT(int8_t); break;
    case INT16: CONVERT(int16_t); break;
    case INT32: CONVERT(int32_t); break;
    case INT64: CONVERT(int64_t); break;
    case UINT8: CONVERT(uint8_t); break;
    case UINT16: CONVERT(uint16_t); break;
    case UINT32: CONVERT(uint32_t); break;
    case UINT64: CONVERT(uint64_t); break;
    }
}

void read_column(const Array *array, int64_t row, int64_t count, int64_t column, double *to) {
    Array one = column_of(array, column);
    for (int64_t done = 0, run; done < count; done += run) {
        run = run_length(&one, row + done, count - done);
        read_values(cell(&one, row + done, 0), one.type, one.row_stride, run, to + done);
    }
}

/* Whether each of these rows has four adjacent floats or doubles from `column` on. */
INLINE bool has_row_vectors(const Array *array, int64_t row, int64_t count, int64_t column) {
    return !array->columns && holds_adjacent_floats(array->type, array->column_stride) &&
           column + LANES <= array->width && run_length(array, row, count) == count;
}

INLINE Vec row_vector(const char *from, int64_t type) {
    return type == FLOAT32 ? widen(*(const FloatVec *)from) : load((const double *)from);
}

void read_columns(const Array *array, int64_t row, int64_t count, int64_t column, double to[LANES][BLOCK]) {
    int64_t done = 0, type = array->type, stride = array->row_stride;
    if (has_row_vectors(array, row, count, column))
        for (const char *from = cell(array, row, column); done + LANES <= count; done += LANES) {
            Vec square[LANES];
            EACH_LANE(lane) square[lane] = row_vector(from + (done + lane) * stride, type);
            transpose(square);
            EACH_LANE(lane) *(Vec *)(to[lane] + done) = square[lane];
        }
    for (int lane = 0; lane < smaller(LANES, array->width - column); lane++)
        read_column(array, row + done, count - done, column + lane, to[lane] + done);
}

void read_rows(const Array *array, int64_t row, int64_t count, int64_t column, Vec *to) {
    if (has_row_vectors(array, row, count, column)) {
        const char *from = cell(array, row, column);
        int64_t type = array->type, stride = array->row_stride;
        for (int64_t i = 0; i < count; i++) to[i] = row_vector(from + i * stride, type);
        return;
    }
    double tile[LANES][BLOCK];
    read_columns(array, row, count, column, tile);
    for (int64_t lane = array->width - column; lane < LANES; lane++)
        for (int64_t i = 0; i < count; i++) tile[lane][i] = NAN;
    for (int64_t i = 0; i < count; i++) to[i] = (Vec){tile[0][i], tile[1][i], tile[2][i], tile[3][i]};
}

/* Copy rows into a float64 table whose columns are contiguous. */
EXPORT void copy_rows(const Array *from, int64_t start, const Array *to) {
    for (int64_t column = 0; column < from->width; column++)
        read_column(from, start, to->length, column, (double *)cell(to, 0, column));
}

/* Add the number of true values in each column of a boolean table to `counts`. */
EXPORT void count_true(const Array *flags, int64_t *restrict counts) {
    int64_t rows = flags->length, width = flags->width;
    if (flags->column_stride == 1 && !is_by_column(flags)) {
        for (int64_t row = 0; row < rows; row++) {
            const char *x = cell(flags, row, 0);
            for (int64_t column = 0; column < width; column++) counts[column] += x[column] != 0;
        }
        return;
    }
    for (int64_t column = 0; column < width; column++)
        for (int64_t row = 0; row < rows; row += 128) { /* so that a count fits a byte */
            const char *x = cell(flags, row, column);
            int64_t count = smaller(128, rows - row), stride = flags->row_stride;
            uint8_t found = 0;
            if (stride == 1) for (int64_t i = 0; i < count; i++) found += x[i] != 0;
            else for (int64_t i = 0; i < count; i++) found += x[i * stride] != 0;
            counts[column] += found;
        }
}
