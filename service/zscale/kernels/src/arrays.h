/* Reading NumPy arrays of any layout and numeric type, a block of doubles at a time. */
#pragma once

#include "vectors.h"

#define BLOCK 512 /* rows; `BLOCK_ROWS` in moments.py */

/* In the order of `_TYPES` in arrays.py. */
enum { FLOAT64, FLOAT32, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64 };

/* One column of a table whose columns lie apart. */
typedef struct {
    char *data;
    int64_t type, row_stride;
} Column;

/* An array shaped [samples, length, width]. Its rows are numbered through the first two axes. */
typedef struct {
    char *data;
    int64_t type, samples, length, width;
    int64_t sample_stride, row_stride, column_stride; /* in bytes */
    const Column *columns; /* if not NULL, these take the place of the data, type and strides */
} Array;

/* One column as an array of its own. That is the only way to reach the cells of `columns`. */
INLINE Array column_of(const Array *array, int64_t column) {
    Array one = *array;
    one.width = 1;
    one.columns = NULL;
    if (array->columns) {
        one.data = array->columns[column].data;
        one.type = array->columns[column].type;
        one.row_stride = array->columns[column].row_stride;
    } else {
        one.data += column * array->column_stride;
    }
    return one;
}

INLINE char *cell(const Array *array, int64_t row, int64_t column) {
    int64_t offset = column * array->column_stride;
    if (array->samples == 1) return array->data + (offset + row * array->row_stride);
    offset += row / array->length * array->sample_stride;
    return array->data + (offset + row % array->length * array->row_stride);
}

/* How many of `count` rows from `row` on are evenly spaced in memory. */
INLINE int64_t run_length(const Array *array, int64_t row, int64_t count) {
    return array->samples == 1 ? count : smaller(count, array->length - row % array->length);
}

/* Whether a column's neighbouring values lie closer together than a row's. */
INLINE bool is_by_column(const Array *array) {
    if (array->columns || array->width == 1) return true;
    return __builtin_llabs(array->row_stride) < __builtin_llabs(array->column_stride);
}

/* Whether these rows of any column are adjacent values of this type and size. */
INLINE bool is_contiguous(const Array *array, int64_t row, int64_t count, int type, int size) {
    return array->type == type && array->row_stride == size && run_length(array, row, count) == count;
}

INLINE bool holds_adjacent_floats(int64_t type, int64_t stride) {
    return (type == FLOAT64 && stride == 8) || (type == FLOAT32 && stride == 4);
}

/* Memory to fetch into the cache while a block is worked on: `step` bytes for each row. */
typedef struct { uintptr_t address, step; } Lookahead;

/* What is read a little later: in a long column its next block, and in a short one the same rows
 * of the next four columns. Where rows lie together, each column fetches a share of all. */
INLINE Lookahead lookahead(const Array *array, int64_t row, int64_t column) {
    if (!is_by_column(array)) {
        int64_t offset = BLOCK * (array->row_stride + column * array->column_stride);
        return (Lookahead){(uintptr_t)cell(array, row, 0) + offset, array->column_stride};
    }
    bool is_short = array->samples * array->length <= 8 * BLOCK && column + LANES < array->width;
    Array one = column_of(array, is_short ? column + LANES : column);
    return (Lookahead){(uintptr_t)cell(&one, row, 0) + (is_short ? 0 : BLOCK * one.row_stride), one.row_stride};
}

/* The address may lie outside the array. Prefetching is only a hint, and never faults. */
INLINE void prefetch(Lookahead ahead, int64_t index) {
    __builtin_prefetch((const void *)(ahead.address + index * ahead.step), 0, 2);
}

/* Convert `count` values that lie `stride` bytes apart. */
void read_values(const char *from, int64_t type, int64_t stride, int64_t count, double *restrict to);

/* Convert `count` rows of one column. */
void read_column(const Array *array, int64_t row, int64_t count, int64_t column, double *to);

/* Convert at most BLOCK rows of four columns, or of as many as there are from `column` on. */
void read_columns(const Array *array, int64_t row, int64_t count, int64_t column, double to[LANES][BLOCK]);

/* Convert at most BLOCK rows of four columns, into a vector for each row. NaN pads the width. */
void read_rows(const Array *array, int64_t row, int64_t count, int64_t column, Vec *to);
