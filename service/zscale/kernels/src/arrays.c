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
    for (int64_t done = 0, run; done < count; done += run) {
        run = run_length(array, row + done, count - done);
        read_values(cell(array, row + done, column), array->type, array->row_stride, run, to + done);
    }
}

void read_rows(const Array *array, int64_t row, int64_t count, int64_t column, Vec *to) {
    int64_t columns = smaller(LANES, array->width - column), stride = array->row_stride;
    if (columns == LANES && array->type == FLOAT64 && run_length(array, row, count) == count) {
        const char *from = cell(array, row, column);
        int64_t step = array->column_stride / 8;
        for (int64_t i = 0; i < count; i++) {
            const double *x = (const double *)(from + i * stride);
            to[i] = step == 1 ? load(x) : (Vec){x[0], x[step], x[2 * step], x[3 * step]};
        }
        return;
    }
    double tile[LANES][BLOCK];
    EACH_LANE(lane) {
        if (lane < columns) read_column(array, row, count, column + lane, tile[lane]);
        else for (int64_t i = 0; i < count; i++) tile[lane][i] = NAN;
    }
    for (int64_t i = 0; i < count; i++) to[i] = (Vec){tile[0][i], tile[1][i], tile[2][i], tile[3][i]};
}

/* Copy rows into a float64 table whose columns are contiguous. */
EXPORT void copy_rows(const Array *from, int64_t start, const Array *to) {
    for (int64_t column = 0; column < from->width; column++)
        read_column(from, start, to->length, column, (double *)cell(to, 0, column));
}
