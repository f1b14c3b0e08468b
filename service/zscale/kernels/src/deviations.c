/* The sums that compare new values with fitted statistics, for drift detection.
 *
 * `reference` is shaped [groups, 4, width]: the mean, 1 / std, and the ends of the fitted range.
 */
#include "arrays.h"

typedef struct { Vec mean, inverse_std, low, high; } Reference;

/* The values outside the range, and the sums of the clipped score's square and fourth power. */
typedef struct { Vec outside, squares, fourth_powers; } Deviations;

/* Add `x` to the sums, and return its score. That is 0 where it is undefined. */
INLINE Vec add_deviations(Deviations *sums, Vec x, Reference reference, double clip) {
    Vec score = (x - reference.mean) * reference.inverse_std;
    score = keep(is_number(score), score);
    Vec square = minimum(score * score, splat(clip * clip));
    sums->outside += keep((Mask)(x < reference.low) | (Mask)(x > reference.high), splat(1));
    sums->squares += square;
    sums->fourth_powers += square * square;
    return score;
}

/* Add each row of a table to its group's `totals`, which are shaped [groups, 3, width]. */
EXPORT void table_deviations(const Array *values, const int64_t *groups, const double *reference,
                             double clip, double *totals) {
    int64_t rows = values->length, width = values->width;
    Vec x[BLOCK];
    for (int64_t row = 0; row < rows; row += BLOCK)
        for (int64_t column = 0; column < width; column += LANES) {
            int64_t count = smaller(BLOCK, rows - row), lanes = width - column;
            read_rows(values, row, count, column, x);
            for (int64_t i = 0; i < count;) {
                int64_t group = groups ? groups[row + i] : 0;
                const double *given = reference + group * 4 * width + column;
                double *total = totals + group * 3 * width + column;
#define FIELD(array, index) load_first(array + index * width, lanes)
                Reference fitted = {FIELD(given, 0), FIELD(given, 1), FIELD(given, 2), FIELD(given, 3)};
                Deviations sums = {FIELD(total, 0), FIELD(total, 1), FIELD(total, 2)};
                do add_deviations(&sums, x[i++], fitted, clip);
                while (i < count && (!groups || groups[row + i] == group));
                store_first(total, lanes, sums.outside);
                store_first(total + width, lanes, sums.squares);
                store_first(total + 2 * width, lanes, sums.fourth_powers);
            }
        }
}

/* Write the sums of each sample and feature to `result`, shaped [samples, 6, width]: the three
 * `Deviations`, the sums of the unclipped score and of its square, and the values present. */
EXPORT void sample_deviations(const Array *values, int64_t samples, int64_t length, const int64_t *groups,
                              const double *reference, double clip, double *result) {
    int64_t width = values->width;
    double x[BLOCK];
    for (int64_t sample = 0; sample < samples; sample++)
        for (int64_t column = 0; column < width; column++) {
            const double *given = reference + (groups ? groups[sample] : 0) * 4 * width + column;
            Reference fitted = {splat(given[0]), splat(given[width]), splat(given[2 * width]), splat(given[3 * width])};
            Deviations sums = {0};
            Vec scores = {0}, score_squares = {0};
            Mask present = {0};
            for (int64_t done = 0; done < length; done += BLOCK) {
                int64_t count = smaller(BLOCK, length - done);
                read_column(values, sample * length + done, count, column, x);
                while (count % LANES) x[count++] = NAN;
                for (int64_t i = 0; i < count; i += LANES) {
                    Vec score = add_deviations(&sums, load(x + i), fitted, clip);
                    scores += score;
                    score_squares += score * score;
                    present -= is_number(load(x + i));
                }
            }
            Vec fields[] = {sums.outside, sums.squares, sums.fourth_powers, scores, score_squares,
                            __builtin_convertvector(present, Vec)};
            for (int field = 0; field < 6; field++)
                result[(sample * 6 + field) * width + column] = lane_sum(fields[field]);
        }
}
