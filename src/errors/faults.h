/* What the files of this folder call in each other. */
#ifndef DEVTAPE_SRC_ERRORS_FAULTS_H
#define DEVTAPE_SRC_ERRORS_FAULTS_H

#include "../tape.h"

/* faults.c */
void dti_fail_by_fault(dt_tape *tape, const dti_fault *fault);

/* misuse.c */
void dti_describe_array(const dt_tape *tape, uint32_t slot, char *text, size_t bytes);
void dti_describe_misuse(const dt_tape *tape, const dti_fault *fault, char *text, size_t bytes);

#endif
