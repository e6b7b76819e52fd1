#include "simulator/topology/suggest.h"

#include <criterion/criterion.h>

TestSuite(suggest, .timeout = 30);

static const char *nearest(const char *typed)
{
	static const char *const words[] = { "rate", "delay", "loss", "links", "link", "run" };
	struct suggestion suggestion = { .typed = typed };

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		suggest(&suggestion, words[i]);
	return suggestion.nearest ? suggestion.nearest : "";
}

Test(suggest, finds_the_nearest_word)
{
	cr_expect_str_eq(nearest("dealy"), "delay");
	cr_expect_str_eq(nearest("rnu"), "run");
	cr_expect_str_eq(nearest("LOS"), "loss");
	cr_expect_str_eq(nearest("lnk"), "link");
	cr_expect_str_eq(nearest("loss_probability"), "loss");
}

Test(suggest, makes_no_wild_guess)
{
	cr_expect_str_eq(nearest("corrupt"), "");
	cr_expect_str_eq(nearest(""), "");
}
