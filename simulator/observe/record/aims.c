#include <ctype.h>

#include "simulator/base/array.h"
#include "simulator/fabric/frame_name.h"
#include "simulator/observe/record/internal.h"
#include "simulator/topology/yaml/vocabulary.h"

enum {
	KEPT_MESSAGES = 1 << 15 /* of one queue pair, which is more than can await their ACKs */
};

struct message {
	uint64_t sequence; /* of its first packet */
	uint64_t ordinal;  /* among its host's messages of that operation */
	enum operation operation;
};

struct message_list {
	uint64_t connection; /* the hash of its name */
	struct message *items;
	size_t count;
};

static uint32_t host_of(const struct port *port, uint32_t nic)
{
	return nic == NO_NIC ? ANY_INDEX : port->fabric->nodes[nic].model->host;
}

static uint64_t increase(struct map *counts, uint64_t key)
{
	uintptr_t count = (uintptr_t)map_get(counts, key) + 1;

	must(map_put(counts, key, (void *)count));
	return count;
}

/* Matches. */

static bool is_counted(const struct frame *frame)
{
	return !frame->connection.number;
}

static struct frame_match match_for(const struct port *port, const struct frame *frame)
{
	const char *opcode = opcode_table[frame->opcode].name;
	struct frame_match match = frame_match_any();

	match.link = frame->hops ? port_link(port) : ANY_INDEX;
	match.sender_kind = frame_sender_kind(frame);
	if (frame->kind == FRAME_CM) {
		match.cm_message = frame->cm_type;
	} else if (frame->kind != FRAME_UDP && opcode) {
		memset(match.opcodes, 0, sizeof(match.opcodes));
		match.opcodes[frame->opcode / 64] = UINT64_C(1) << frame->opcode % 64;
	}
	if (!is_counted(frame)) {
		match.sender = frame->connection.number;
		match.psn = frame->sequence;
		match.attempt = frame->attempt;
		match.copy = frame->copy;
	}
	return match;
}

static uint64_t count_key(const struct port *port, const struct frame *frame)
{
	uint64_t hosts =
		(uint64_t)host_of(port, frame->source) << 32 | host_of(port, frame->destination);
	uint64_t kind = (uint64_t)frame->kind << 16 | (uint64_t)frame->opcode << 8 | frame->cm_type;

	return hash_mix(hash_mix(kind, hosts), frame->hops ? port_link(port) : ANY_INDEX);
}

/* Messages. */

static uint64_t requester_key(const struct frame *frame)
{
	return frame->kind == FRAME_REQUEST ? (uint64_t)frame->source << 32 | frame->source_qpn
					    : (uint64_t)frame->destination << 32 | frame->dest_qpn;
}

static void note_message(struct aims *aims, const struct port *port, const struct frame *frame)
{
	enum operation operation = opcode_table[frame->opcode].operation;
	struct message_list *list = map_get(&aims->messages, requester_key(frame));

	if (!list) {
		list = must_calloc(1, sizeof(*list));
		must(map_put(&aims->messages, requester_key(frame), list));
	}
	if (list->connection != frame->connection.hash)
		list->count = 0;
	list->connection = frame->connection.hash;
	if (list->count == 2 * (size_t)KEPT_MESSAGES) {
		list->count = KEPT_MESSAGES;
		memcpy(list->items, list->items + KEPT_MESSAGES,
		       KEPT_MESSAGES * sizeof(struct message));
	}
	list->items = grow_array(list->items, list->count, sizeof(*list->items));
	list->items[list->count++] = (struct message){
		.sequence = frame->sequence,
		.ordinal = increase(&aims->ordinals,
				    (uint64_t)host_of(port, frame->source) << 8 | operation),
		.operation = operation,
	};
}

void aims_note(struct aims *aims, const struct port *port, const struct frame *frame)
{
	if (is_counted(frame))
		increase(&aims->counts, count_key(port, frame));
	else if (frame->kind == FRAME_REQUEST && !frame->hops && frame->attempt == 1 &&
		 opcode_table[frame->opcode].flags & IS_FIRST)
		note_message(aims, port, frame);
}

/* Returns the request that the frame is part of, or answers; or NULL. */
static const struct message *find_message(const struct aims *aims, const struct frame *frame)
{
	const struct message_list *list = is_transport_kind(frame->kind)
						  ? map_get(&aims->messages, requester_key(frame))
						  : NULL;

	for (size_t i = list ? list->count : 0; i-- > 0;)
		if (list->items[i].sequence <= frame->sequence)
			return &list->items[i];
	return NULL;
}

/* Words. */

static void add_message(struct text *text, const char *requester, const struct message *message)
{
	static const char *const nouns[] = {
		[OPERATION_SEND] = "send",
		[OPERATION_WRITE] = "write",
		[OPERATION_READ] = "read",
		[OPERATION_COMPARE_SWAP] = "compare-and-swap",
		[OPERATION_FETCH_ADD] = "fetch-and-add",
		[OPERATION_FLUSH] = "flush",
		[OPERATION_ATOMIC_WRITE] = "atomic write",
	};

	text_add(text, "%s's %ju%s %s", requester, (uintmax_t)message->ordinal,
		 ordinal_ending(message->ordinal), nouns[message->operation]);
}

static void add_in_capitals(struct text *text, const char *word)
{
	for (; word && *word; word++)
		text_add(text, "%c", toupper(*word));
}

static struct text subject_of(const struct aims *aims, const struct topology *topology,
			      const struct aim *aim, const struct frame *frame)
{
	const struct message *message = find_message(aims, frame);
	const char *from = topology->nodes[aim->from].name;
	bool is_whole =
		(opcode_table[frame->opcode].flags & (IS_FIRST | IS_LAST)) == (IS_FIRST | IS_LAST);
	struct text text = { 0 };

	if (frame->copy)
		text_add(&text, "a copy of ");
	if (message && frame_is_data(frame) && !is_whole)
		text_add(&text, "packet %ju of ",
			 (uintmax_t)(frame->sequence - message->sequence + 1));
	if (frame->kind == FRAME_CM) {
		text_add(&text, "%s's ", from);
		add_in_capitals(&text, word_for(cm_words, frame->cm_type));
	} else if (frame->kind == FRAME_UDP) {
		text_add(&text, "%s's %ju%s UDP datagram", from, (uintmax_t)aim->nth,
			 ordinal_ending(aim->nth));
	} else if (!message) {
		text_add(&text, "%s's ", from);
		add_in_capitals(&text, frame->rewinds ? "nak" : opcode_table[frame->opcode].name);
	} else if (frame->kind == FRAME_REQUEST) {
		add_message(&text, from, message);
	} else {
		text_add(&text, "%s's %s ", from,
			 frame->kind == FRAME_READ_RESPONSE ? "response to"
			 : frame->rewinds		    ? "NAK of"
							    : "ACK of");
		add_message(&text, topology->nodes[aim->to].name, message);
	}
	if (!message && aim->to != ANY_INDEX && topology->host_count > 2)
		text_add(&text, " to %s", topology->nodes[aim->to].name);
	return text;
}

struct aim aims_take(const struct aims *aims, const struct port *port, const struct frame *frame)
{
	struct aim aim = {
		.from = host_of(port, frame->source),
		.to = host_of(port, frame->destination),
		.match = match_for(port, frame),
		.nth = is_counted(frame) ? (uintptr_t)map_get(&aims->counts, count_key(port, frame))
					 : 0,
	};

	snprintf(aim.subject, sizeof(aim.subject), "%.*s", (int)sizeof(aim.subject) - 1,
		 subject_of(aims, port->fabric->topology, &aim, frame).bytes);
	return aim;
}

void aims_free(struct aims *aims)
{
	struct map_entry entry;

	for (size_t position = 0; map_next(&aims->messages, &position, &entry);) {
		free(((struct message_list *)entry.value)->items);
		free(entry.value);
	}
	map_free(&aims->messages);
	map_free(&aims->counts);
	map_free(&aims->ordinals);
}
