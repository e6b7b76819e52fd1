/* An intrusive, circular, doubly linked list. A zeroed node is on no list; a head needs list_init.
 */
#pragma once

#include "wire/base/base.h"

struct list {
	struct list *next;
	struct list *previous;
};

static inline void list_init(struct list *head)
{
	head->next = head->previous = head;
}

static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_linked(const struct list *node)
{
	return node->next != NULL;
}

/* Does nothing if the node is on a list already. */
static inline void list_append(struct list *head, struct list *node)
{
	if (list_linked(node))
		return;
	node->next = head;
	node->previous = head->previous;
	head->previous->next = node;
	head->previous = node;
}

/* Does nothing if the node is on no list. */
static inline void list_remove(struct list *node)
{
	if (!list_linked(node))
		return;
	node->previous->next = node->next;
	node->next->previous = node->previous;
	node->next = node->previous = NULL;
}

static inline void *list_item(const struct list *head, struct list *node, size_t offset)
{
	return node == head ? NULL : (char *)node - offset;
}

static inline void *list_take(struct list *head, size_t offset)
{
	struct list *node = head->next;

	if (node == head)
		return NULL;
	head->next = node->next;
	node->next->previous = head;
	node->next = node->previous = NULL;
	return (char *)node - offset;
}

/* Each gives NULL for an empty list. */
#define list_first(head, type, member)                                                             \
	((type *)list_item(head, (head)->next, offsetof(type, member)))
#define list_last(head, type, member)                                                              \
	((type *)list_item(head, (head)->previous, offsetof(type, member)))
#define list_pop(head, type, member) ((type *)list_take(head, offsetof(type, member)))

/* The body may remove or free `item`, but no other. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration
#define list_for_each(type, item, head, member)                                                    \
	for (type *item = list_first(head, type, member), *item##_next;                            \
	     item &&                                                                               \
	     (item##_next = list_item(head, item->member.next, offsetof(type, member)), 1);        \
	     item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)
