/* Marking nodes for a fusion. Groups are made last, since no other pass knows of them. */
#ifndef OAR_PASSES_GROUP_H
#define OAR_PASSES_GROUP_H

#include "passes/match.h"

/* The most nodes in a group. */
#define OAR_MAX_GROUP 64

/* Gives the nodes of the group that ends in `last`, in an order in which they can run, and their
 * number. Only `last` may be read from outside it. */
typedef size_t oar_group_finder(const oar_block *block, oar_node *last,
                                oar_node *members[OAR_MAX_GROUP]);

/* Moves each group's members down to its last, and marks them for the fusion of that name. */
oar_status oar_make_groups(const oar_pass *pass, oar_block *block, const char *fusion,
                           oar_group_finder *find);

/* The same as oar_sole_producer, but NULL for a node that is in a group already. */
oar_node *oar_free_producer(const oar_block *block, const oar_value *value);

#endif
