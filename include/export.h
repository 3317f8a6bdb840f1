/* The macros with which infiniop programs declare functions of their own. No other header includes
 * this one, since a macro named __C breaks <immintrin.h>. */
#ifndef INFINI_EXPORT_H
#define INFINI_EXPORT_H

#define __export __attribute__((visibility("default")))

#ifdef __cplusplus
#define __C extern "C"
#else
#define __C
#endif

#endif
