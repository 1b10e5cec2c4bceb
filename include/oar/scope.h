/* Scopes: the named variables that programs read and write. A name is looked for in the scope and
 * then up its parents. Any number of threads may use a scope at once. */
#ifndef OAR_SCOPE_H
#define OAR_SCOPE_H

#include "oar/tensor.h"

OAR_BEGIN_DECLS

typedef struct oar_scope oar_scope;

/* `parent` may be NULL, and lives as long as its children do. The caller owns one reference. */
OAR_API oar_status oar_scope_create(oar_scope *parent, oar_scope **scope, oar_error *err);
/* Both accept NULL. Retain returns its argument. */
OAR_API oar_scope *oar_scope_retain(oar_scope *scope);
OAR_API void oar_scope_release(oar_scope *scope);

typedef enum {
  OAR_HOLDS_NO_VARIABLE = 0,
  OAR_HOLDS_NOTHING, /* declared, and not yet set */
  OAR_HOLDS_TENSOR,
  OAR_HOLDS_STRING,
  OAR_HOLDS_TENSOR_ARRAY,
} oar_holding;

OAR_API oar_holding oar_scope_holds(oar_scope *scope, const char *name);

/* The nearest of `scope` and its parents that has the variable, borrowed, or NULL. */
OAR_API oar_scope *oar_scope_find(oar_scope *scope, const char *name);

/* Makes the variable in this very scope, unless it is there. It hides a parent's of that name. */
OAR_API oar_status oar_scope_declare(oar_scope *scope, const char *name, oar_error *err);
/* Removes the variable from this very scope, if it is there. */
OAR_API void oar_scope_erase(oar_scope *scope, const char *name);

/* Calls `visit` with each name in this very scope, in byte order. `visit` may use the scope. */
OAR_API oar_status oar_scope_list(oar_scope *scope, void (*visit)(void *arg, const char *name),
                                  void *arg, oar_error *err);

/* The setters replace whatever the nearest variable of that name holds, or else make one in
 * `scope`. The getters fail with OAR_NOT_FOUND if there is no such variable, OAR_PRECONDITION_UNMET
 * if it holds nothing, and OAR_INVALID_ARGUMENT if it holds another kind of thing. */

/* A dense tensor is shared with the caller, who may write to it between runs for as long as they
 * hold a reference. Operators keep a weight packed only while nobody else holds it. An operator
 * that writes a variable gives it a new tensor, and leaves the old one as it was. */
OAR_API oar_status oar_scope_set_tensor(oar_scope *scope, const char *name, oar_tensor *tensor,
                                        oar_error *err);
/* The caller owns a reference to the tensor. Of one that lives on a device, it gets a copy. */
OAR_API oar_status oar_scope_get_tensor(oar_scope *scope, const char *name, oar_tensor **tensor,
                                        oar_error *err);

/* Where the variable's tensor lives. A program leaves those that it writes on its own place. */
OAR_API oar_place oar_scope_place(oar_scope *scope, const char *name);
/* Moves it, so that programs which run there need not copy it on each run. */
OAR_API oar_status oar_scope_move(oar_scope *scope, const char *name, oar_place place,
                                  oar_error *err);

/* Copies `size` bytes, which may include zeros. */
OAR_API oar_status oar_scope_set_string(oar_scope *scope, const char *name, const char *bytes,
                                        size_t size, oar_error *err);
/* Gives the bytes as a 1-D uint8 tensor that the caller owns and must not change. A zero byte
 * follows them, so its data is also a C string. A variable that holds nothing is the empty string.
 */
OAR_API oar_status oar_scope_get_string(oar_scope *scope, const char *name, oar_tensor **bytes,
                                        oar_error *err);

/* Shares the items as oar_scope_set_tensor does. A NULL item is one that was never written. */
OAR_API oar_status oar_scope_set_array(oar_scope *scope, const char *name, oar_tensor *const *items,
                                       size_t count, oar_error *err);
OAR_API oar_status oar_scope_get_array_length(oar_scope *scope, const char *name, size_t *length,
                                              oar_error *err);
/* The caller owns a reference to the item, which is NULL if it was never written. */
OAR_API oar_status oar_scope_get_array_item(oar_scope *scope, const char *name, size_t index,
                                            oar_tensor **item, oar_error *err);

OAR_END_DECLS

#endif
