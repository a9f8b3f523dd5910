/* Solves one small packing problem, as a linear program and then in integers. */
#include <stdio.h>

#include "interfaces/highs_c_api.h"

enum { COLUMNS = 12, ROWS = 6 };

static int solve(void *highs) {
    if (Highs_run(highs) != kHighsStatusOk)
        return 1;
    printf("status %d, objective %.6f\n", (int)Highs_getModelStatus(highs),
           Highs_getObjectiveValue(highs));
    return 0;
}

int main(void) {
    void *highs = Highs_create();
    HighsInt columns[COLUMNS];
    Highs_setBoolOptionValue(highs, "output_flag", 0);
    Highs_setIntOptionValue(highs, "threads", 1);
    for (int column = 0; column < COLUMNS; column++) {
        columns[column] = column;
        Highs_addCol(highs, -(3 + column * 7 % 11), 0, 4, 0, NULL, NULL);
    }
    for (int row = 0; row < ROWS; row++) {
        double weights[COLUMNS];
        for (int column = 0; column < COLUMNS; column++)
            weights[column] = 1 + (row + 2) * (column + 3) % 13;
        Highs_addRow(highs, 0, 70 + 5 * row, COLUMNS, columns, weights);
    }
    int failures = solve(highs);
    for (int column = 0; column < COLUMNS; column++)
        Highs_changeColIntegrality(highs, column, kHighsVarTypeInteger);
    failures += solve(highs);
    Highs_destroy(highs);
    return failures;
}
