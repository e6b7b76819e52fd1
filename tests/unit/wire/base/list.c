#include "wire/base/list.h"

#include <criterion/criterion.h>

struct letter {
	char name;
	struct list node;
};

static struct list head;
static struct letter letters[] = { { .name = 'a' }, { .name = 'b' }, { .name = 'c' } };

static void append_all(void)
{
	list_init(&head);
	for (size_t i = 0; i < ARRAY_SIZE(letters); i++)
		list_append(&head, &letters[i].node);
}

TestSuite(list, .init = append_all, .timeout = 60);

static const char *spelling(void)
{
	static char text[8];
	size_t length = 0;

	list_for_each(struct letter, letter, &head, node)
		text[length++] = letter->name;
	text[length] = '\0';
	return text;
}

Test(list, appending_or_removing_twice_is_as_once)
{
	list_append(&head, &letters[0].node);
	cr_expect_str_eq(spelling(), "abc");
	list_remove(&letters[1].node);
	list_remove(&letters[1].node);
	cr_expect_str_eq(spelling(), "ac");
	list_append(&head, &letters[1].node);
	cr_expect_str_eq(spelling(), "acb");
}

Test(list, items_pop_in_order_until_there_are_none)
{
	for (size_t i = 0; i < ARRAY_SIZE(letters); i++) {
		cr_expect_eq(list_first(&head, struct letter, node), &letters[i]);
		cr_expect_eq(list_last(&head, struct letter, node), &letters[2]);
		cr_expect_eq(list_pop(&head, struct letter, node), &letters[i]);
		cr_expect_not(list_linked(&letters[i].node));
	}
	cr_expect(list_empty(&head));
	cr_expect_null(list_last(&head, struct letter, node));
	cr_expect_null(list_pop(&head, struct letter, node));
}

Test(list, a_loop_may_remove_its_item)
{
	list_for_each(struct letter, letter, &head, node)
		if (letter->name != 'c')
			list_remove(&letter->node);
	cr_expect_str_eq(spelling(), "c");
}
