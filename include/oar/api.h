/* Linkage macros and the version. */
#ifndef OAR_API_H
#define OAR_API_H

#define OAR_VERSION "0.1.0"

#define OAR_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define OAR_BEGIN_DECLS extern "C" {
#define OAR_END_DECLS }
#else
#define OAR_BEGIN_DECLS
#define OAR_END_DECLS
#endif

#endif
