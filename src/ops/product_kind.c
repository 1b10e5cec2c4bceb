#include "ops/product_kind.h"

#include "kernels/amx.h"

/* Below these, turning A into integers costs more than the faster product saves. */
#define BLOCKS_MIN_DEPTH 200
#define BLOCKS_MIN_COLUMNS 96
#define CLASSIFIER_MIN_DEPTH 96
#define CLASSIFIER_MIN_COLUMNS 1024
#define ROWS_MIN_DEPTH 96
#define ROWS_MIN_COLUMNS 48

oar_product_kind oar_product_kind_for(oar_precision precision, int64_t depth, int64_t columns) {
  if (precision == OAR_PRECISION_EXACT || precision == OAR_PRECISION_FLOAT_PRODUCTS)
    return OAR_PRODUCT_F32;
  if (oar_split_pays(depth, columns)) return OAR_PRODUCT_SPLIT_BF16;
  if (precision == OAR_PRECISION_FAST && depth >= ROWS_MIN_DEPTH && columns >= ROWS_MIN_COLUMNS)
    return OAR_PRODUCT_I16_ROWS;
  const bool wide = depth >= BLOCKS_MIN_DEPTH && columns >= BLOCKS_MIN_COLUMNS;
  return wide || (depth >= CLASSIFIER_MIN_DEPTH && columns >= CLASSIFIER_MIN_COLUMNS)
             ? OAR_PRODUCT_I16_BLOCKS
             : OAR_PRODUCT_F32;
}
