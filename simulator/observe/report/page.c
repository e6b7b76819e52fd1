#include "simulator/observe/report/page.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "simulator/must.h"

const char page_style[] =
	":root{color-scheme:light dark;--paper:#f6f7f9;--card:#fff;--ink:#1c2330;--faint:#5f6b7c;"
	"--line:#dfe3ea;--load:#1f6fd0;--drops:#d1303d;--pauses:#c77700;--good:#1a8a55}\n"
	"@media(prefers-color-scheme:dark){:root{--paper:#12161d;--card:#1b212b;--ink:#e4e8ef;"
	"--faint:#98a4b5;--line:#323b49;--load:#5aa2f5;--drops:#f2646f;--pauses:#f0a93b}}\n"
	"body{font:15px/1.5 system-ui,sans-serif;background:var(--paper);color:var(--ink);"
	"max-width:1040px;margin:0 auto;padding:20px;overflow-wrap:anywhere}\n"
	"h1{font-size:24px;margin:0}h2{font-size:18px;margin:0 0 8px}h3{font-size:14px;margin:14px "
	"0 2px}\n"
	"section{background:var(--card);border:1px solid var(--line);border-radius:10px;"
	"padding:16px 20px;margin:14px 0;overflow-x:auto}\n"
	"p,pre{margin:4px 0}pre{font-size:13px;white-space:pre-wrap}\n"
	".note,dt,th,.key{color:var(--faint);font-size:13px;font-weight:400}\n"
	"ul{list-style:none;margin:0;padding:0}\n"
	"li{border-left:4px solid var(--hue,var(--line));padding:1px 10px;margin:6px 0}\n"
	".load{--hue:var(--load)}.drops{--hue:var(--drops)}.pauses{--hue:var(--pauses)}"
	".good{--hue:var(--good)}.plain{--hue:var(--faint)}\n"
	".s0{--hue:var(--load)}.s1{--hue:#e0762a}.s2{--hue:#23a06b}.s3{--hue:#a25fd6}"
	".s4{--hue:#d6588f}.s5{--hue:#7d8896}\n"
	"dl{display:flex;flex-wrap:wrap;gap:8px 36px;margin:14px 0 0;padding-top:12px;"
	"border-top:1px solid var(--line)}dd{margin:0;font-size:20px;font-weight:600}\n"
	"table{border-collapse:collapse;width:100%;font-size:13px;margin-top:8px;"
	"font-variant-numeric:tabular-nums;overflow-wrap:normal}\n"
	"th,td{text-align:right;padding:3px 8px;border-bottom:1px solid var(--line)}"
	".left{text-align:left}\n"
	".maps{display:grid;grid-template-columns:repeat(auto-fit,minmax(280px,1fr));gap:0 12px}\n"
	".key span{display:inline-block;margin-right:12px}.key i{display:inline-block;width:14px;"
	"height:4px;margin:0 5px 3px 0;background:var(--hue)}\n"
	"svg{display:block;width:100%}text{font-size:12px;fill:var(--faint);text-anchor:middle}"
	"text.end{text-anchor:end}text.name{fill:var(--ink);font:11.5px monospace}\n"
	"path{fill:none;stroke:var(--hue,var(--line));stroke-linejoin:round}"
	"path.curve{stroke-width:1.8}path.dots{stroke:var(--faint);stroke-linecap:round}\n"
	"rect{fill:var(--hue,var(--paper))}rect.node{fill:var(--card);stroke:var(--faint)}\n";

static void say_list(const struct page *page, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static void say_list(const struct page *page, const char *format, va_list arguments)
{
	char *text;

	must(vasprintf(&text, format, arguments) >= 0);
	for (const char *c = text; *c; c++) {
		if (strchr("<>&\"'", *c))
			fprintf(page->file, "&#%d;", *c);
		else
			fputc(*c, page->file);
	}
	free(text);
}

void say(const struct page *page, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say_list(page, format, arguments);
	va_end(arguments);
}

void element(const struct page *page, const char *tag, const char *format, ...)
{
	va_list arguments;

	fprintf(page->file, "<%s>", tag);
	va_start(arguments, format);
	say_list(page, format, arguments);
	va_end(arguments);
	fprintf(page->file, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

static int compare_ranked(const void *first, const void *second)
{
	const struct ranked *a = first;
	const struct ranked *b = second;

	if (a->value != b->value)
		return a->value > b->value ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

struct ranking rank(const struct page *page, size_t count, measure *value_of)
{
	struct ranking ranking = { .items = must_calloc(count, sizeof(struct ranked)) };

	for (size_t i = 0; i < count; i++) {
		double value = value_of(page, i);

		if (value > 0)
			ranking.items[ranking.count++] = (struct ranked){ i, value };
	}
	qsort(ranking.items, ranking.count, sizeof(struct ranked), compare_ranked);
	return ranking;
}

struct quantity round_count(double value)
{
	struct quantity digits = format_count((uint64_t)llround(value));
	struct quantity grouped = { "" };
	char *next = grouped.text;

	for (const char *digit = digits.text; *digit; digit++) {
		if (digit > digits.text && strlen(digit) % 3 == 0)
			*next++ = ',';
		*next++ = *digit;
	}
	return grouped;
}

struct quantity round_share(double value)
{
	struct quantity share = { "under 0.01%" };

	if (value >= 0.1)
		snprintf(share.text, sizeof(share.text), "%.0f%%", 100 * value);
	else if (value >= 0.0001 || value == 0)
		snprintf(share.text, sizeof(share.text), "%.2g%%", 100 * value);
	return share;
}

/* Each unit is a thousand of the one before. */
static struct quantity round_in(double value, const char *const *units, size_t count)
{
	struct quantity quantity = { "0" };
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < count; unit++)
		value /= 1000;
	if (value > 0)
		snprintf(quantity.text, sizeof(quantity.text), "%.*g %s", value < 999.5 ? 3 : 9,
			 value < 999.5 ? value : round(value), units[unit]);
	return quantity;
}

struct quantity round_seconds(double value)
{
	static const char *const units[] = { "ps", "ns", "µs", "ms", "s" };

	return round_in(value * (double)PS_PER_S, units, ARRAY_SIZE(units));
}

struct quantity round_bytes(double value)
{
	static const char *const units[] = { "B", "KB", "MB", "GB", "TB" };

	return round_in(value, units, ARRAY_SIZE(units));
}

struct quantity round_rate(double value)
{
	static const char *const units[] = { "b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s" };

	return round_in(value, units, ARRAY_SIZE(units));
}

struct phrase counted(double count, const char *noun)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%s %s%s", round_count(count).text, noun,
		 count == 1 ? "" : "s");
	return phrase;
}

struct phrase port_name(const struct page *page, size_t port)
{
	const struct port *near = &page->fabric->ports[port];
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%s → %s", near->node->model->name,
		 near->far->node->model->name);
	return phrase;
}

double axis_step(double range, int parts)
{
	double least = range / parts;
	double power = pow(10, floor(log10(least)));

	if (least <= 2 * power)
		return least <= power ? power : 2 * power;
	return least <= 5 * power ? 5 * power : 10 * power;
}

void draw_time_axis(const struct page *page, double seconds, int top, int bottom)
{
	double step = axis_step(seconds, 10);

	for (int i = 0; i * step <= seconds; i++) {
		double x = PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * i * step / seconds;

		fprintf(page->file, "<path d='M%.1f %dV%d'/><text x='%.1f' y='%d'>%s</text>\n", x,
			top, bottom, x, bottom + 16, round_seconds(i * step).text);
	}
}
