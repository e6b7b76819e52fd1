/* The queue pair state table, and the attributes that each transition requires or allows. */
#include <string.h>

#include "provider/verbs/internal.h"
#include "wire/os/capability.h"

/* The bit that marks a Q_Key as kept for privileged programs. */
#define CONTROLLED_QKEY UINT32_C(0x80000000)

/*
 * One table serves every type of queue pair, with the attributes of RC and UD together. Its masks
 * are ANDed with the attributes that the type has.
 */
enum {
	PORT = IBV_QP_PORT | IBV_QP_PKEY_INDEX,
	GUARDS = IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY,
	ROUTE = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
	MIGRATION = IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE,
	RESPONDING = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	RETRYING = IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	WHILE_SENDING = IBV_QP_CUR_STATE | GUARDS | MIGRATION | IBV_QP_MIN_RNR_TIMER,

	OF_EVERY_TYPE = IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY | PORT | IBV_QP_SQ_PSN,
	OF_UC = OF_EVERY_TYPE | IBV_QP_ACCESS_FLAGS | ROUTE | MIGRATION,
	OF_RC = OF_UC | RESPONDING | RETRYING | IBV_QP_TIMEOUT,
};

static const struct {
	int has;
	int ignores; /* the attributes of RC that this side of XRC accepts and ignores */
} types[] = {
	[IBV_QPT_UD] = { OF_EVERY_TYPE | IBV_QP_QKEY, 0 },
	[IBV_QPT_UC] = { OF_UC, 0 },
	[IBV_QPT_RC] = { OF_RC, 0 },
	[IBV_QPT_XRC_SEND] = { OF_RC & ~RESPONDING, RESPONDING },
	[IBV_QPT_XRC_RECV] = { OF_RC & ~RETRYING, RETRYING },
};

#define TO_RESET_OR_ERROR [IBV_QPS_RESET] = { true, 0, 0 }, [IBV_QPS_ERR] = { true, 0, 0 }

static const struct move {
	bool legal;
	int required;
	int optional;
} moves[IBV_QPS_ERR + 1][IBV_QPS_ERR + 1] = {
	[IBV_QPS_RESET] = {
		[IBV_QPS_RESET] = { true, 0, 0 },
		[IBV_QPS_INIT] = { true, PORT | GUARDS, 0 },
	},
	[IBV_QPS_INIT] = {
		TO_RESET_OR_ERROR,
		[IBV_QPS_INIT] = { true, 0, PORT | GUARDS },
		[IBV_QPS_RTR] = { true, ROUTE | RESPONDING,
				  IBV_QP_PKEY_INDEX | GUARDS | IBV_QP_ALT_PATH },
	},
	[IBV_QPS_RTR] = {
		TO_RESET_OR_ERROR,
		[IBV_QPS_RTS] = { true, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | RETRYING, WHILE_SENDING },
	},
	[IBV_QPS_RTS] = {
		TO_RESET_OR_ERROR,
		[IBV_QPS_RTS] = { true, 0, WHILE_SENDING },
		[IBV_QPS_SQD] = { true, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY },
	},
	[IBV_QPS_SQD] = {
		TO_RESET_OR_ERROR,
		[IBV_QPS_RTS] = { true, 0, WHILE_SENDING },
		[IBV_QPS_SQD] = { true, 0, PORT | GUARDS | IBV_QP_AV | MIGRATION | RESPONDING |
					   RETRYING | IBV_QP_TIMEOUT },
	},
	[IBV_QPS_SQE] = {
		TO_RESET_OR_ERROR,
		[IBV_QPS_RTS] = { true, 0, IBV_QP_CUR_STATE | GUARDS },
	},
	[IBV_QPS_ERR] = { TO_RESET_OR_ERROR },
};

#define FIELD(bit, member)                                                                         \
	{                                                                                          \
		bit, offsetof(struct ibv_qp_attr, member),                                         \
			sizeof(((struct ibv_qp_attr *)NULL)->member)                               \
	}

static const struct {
	int bit;
	size_t offset;
	size_t size;
} fields[] = {
	FIELD(IBV_QP_ACCESS_FLAGS, qp_access_flags),
	FIELD(IBV_QP_AV, ah_attr),
	FIELD(IBV_QP_DEST_QPN, dest_qp_num),
	FIELD(IBV_QP_EN_SQD_ASYNC_NOTIFY, en_sqd_async_notify),
	FIELD(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
	FIELD(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic),
	FIELD(IBV_QP_MIN_RNR_TIMER, min_rnr_timer),
	FIELD(IBV_QP_PATH_MTU, path_mtu),
	FIELD(IBV_QP_PKEY_INDEX, pkey_index),
	FIELD(IBV_QP_PORT, port_num),
	FIELD(IBV_QP_QKEY, qkey),
	FIELD(IBV_QP_RATE_LIMIT, rate_limit),
	FIELD(IBV_QP_RETRY_CNT, retry_cnt),
	FIELD(IBV_QP_RNR_RETRY, rnr_retry),
	FIELD(IBV_QP_RQ_PSN, rq_psn),
	FIELD(IBV_QP_SQ_PSN, sq_psn),
	FIELD(IBV_QP_TIMEOUT, timeout),
};

#define BIT(name)                                                                                  \
	{                                                                                          \
		IBV_QP_##name, "IBV_QP_" #name                                                     \
	}

static void name_attributes(struct text *text, const char *opening, int mask)
{
	static const struct {
		int bit;
		const char *name;
	} bits[] = {
		BIT(CUR_STATE),
		BIT(EN_SQD_ASYNC_NOTIFY),
		BIT(ACCESS_FLAGS),
		BIT(PKEY_INDEX),
		BIT(PORT),
		BIT(QKEY),
		BIT(AV),
		BIT(PATH_MTU),
		BIT(TIMEOUT),
		BIT(RETRY_CNT),
		BIT(RNR_RETRY),
		BIT(RQ_PSN),
		BIT(MAX_QP_RD_ATOMIC),
		BIT(ALT_PATH),
		BIT(MIN_RNR_TIMER),
		BIT(SQ_PSN),
		BIT(MAX_DEST_RD_ATOMIC),
		BIT(PATH_MIG_STATE),
		BIT(CAP),
		BIT(DEST_QPN),
		BIT(RATE_LIMIT),
	};

	for (size_t i = 0; i < ARRAY_SIZE(bits); i++) {
		if (mask & bits[i].bit) {
			text_add(text, "%s%s", opening, bits[i].name);
			opening = ", ";
			mask &= ~bits[i].bit;
		}
	}
	if (mask)
		text_add(text, "%s%#x", opening, (unsigned int)mask);
}

/*
 * Checks a transition and its mask. Returns 0 or an errno. This check and the later ones write the
 * reason for an EINVAL in `why`.
 */
static int check_move(const struct queue_pair *qp, enum ibv_qp_state to, int mask, struct text *why)
{
	if ((unsigned int)to > IBV_QPS_ERR)
		return EINVAL;

	const struct move *move = &moves[qp->endpoint.qp.state][to];
	int required = move->required & types[qp->type].has;
	int optional = move->optional & types[qp->type].has;

	/* Once it has left INIT, only a reliable queue pair can change its port. */
	if (to == IBV_QPS_SQD && !qp_is_reliable(&qp->endpoint.qp))
		optional &= ~IBV_QP_PORT;
	/* Linux allows a rate limit on the move to RTS, and from RTS to RTS. */
	if (to == IBV_QPS_RTS && qp->send_cq)
		optional |= IBV_QP_RATE_LIMIT;
	if (!move->legal) {
		text_add(why, "there is no such move");
		return EINVAL;
	}
	name_attributes(why, "the mask lacks ", required & ~mask);
	name_attributes(why, *why->bytes ? "; it must not have " : "the mask must not have ",
			mask & ~(required | optional | IBV_QP_STATE));
	if (!*why->bytes && mask & IBV_QP_ALT_PATH)
		text_add(why, "this device has no alternate paths");
	return *why->bytes ? EINVAL : 0;
}

static bool values_are_valid(const struct ibv_qp_attr *attr, int mask,
			     const struct device_profile *profile, struct text *why)
{
	const struct {
		const char *name;
		int bit;
		uint32_t value, least, most;
	} values[] = {
		{ "port_num", IBV_QP_PORT, attr->port_num, PORT_NUMBER, PORT_NUMBER },
		{ "pkey_index", IBV_QP_PKEY_INDEX, attr->pkey_index, 0, 0 },
		{ "path_mtu", IBV_QP_PATH_MTU, attr->path_mtu, IBV_MTU_256, profile_mtu(profile) },
		{ "dest_qp_num", IBV_QP_DEST_QPN, attr->dest_qp_num, 0, QPN_MASK },
		{ "timeout", IBV_QP_TIMEOUT, attr->timeout, 0, 31 },
		{ "min_rnr_timer", IBV_QP_MIN_RNR_TIMER, attr->min_rnr_timer, 0, 31 },
		{ "max_rd_atomic", IBV_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic, 0,
		  profile->max_rd_atomic },
		{ "max_dest_rd_atomic", IBV_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic, 0,
		  profile->max_rd_atomic },
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		bool high = values[i].value > values[i].most;

		if (!(mask & values[i].bit) || (!high && values[i].value >= values[i].least))
			continue;
		text_add(why, "%s is %u, but this device takes at %s %u", values[i].name,
			 values[i].value, high ? "most" : "least",
			 high ? values[i].most : values[i].least);
		if (values[i].bit == IBV_QP_PATH_MTU && high)
			text_add(why, " (IBV_MTU_%u)", profile->mtu);
		return false;
	}
	return true;
}

static int route(struct queue_pair *qp, const struct ibv_qp_attr *attr, struct text *why)
{
	struct endpoint *endpoint = &qp->endpoint;
	struct path path;
	int error = path_from_address(&path, endpoint->engine, &attr->ah_attr, true, why);

	if (!error && ip_is_multicast(&path.destination)) {
		text_add(why, "the dgid is a multicast address");
		error = EINVAL;
	}
	if (!error)
		error = endpoint_connect(endpoint, &path, attr->dest_qp_num);
	if (error == ETIMEDOUT)
		path_explain_unreachable(&path, why);
	if (error)
		return error;
	if (!address_is_roce_v1(endpoint->engine, &attr->ah_attr))
		path_choose_port(&path, qp_number(&endpoint->qp), attr->dest_qp_num);
	endpoint->qp.attributes.path = path;
	source_gid_hold(&qp->source_gid, endpoint->engine, &attr->ah_attr);
	return 0;
}

/*
 * Stores the attributes. As on hardware, retry counts and PSNs are cut to the width of their
 * fields.
 */
static void apply(struct queue_pair *qp, const struct ibv_qp_attr *attr)
{
	struct qp_attributes *attributes = &qp->endpoint.qp.attributes;
	const struct device_profile *profile = &device_of(qp->endpoint.engine)->profile;
	unsigned int lacking = profile->atomics ? 0 : IBV_ACCESS_REMOTE_ATOMIC;

	qp->attr = *attr;
	*attributes = (struct qp_attributes){
		.path = attributes->path,
		.max_unacked = attributes->max_unacked,
		.dest_qpn = attr->dest_qp_num,
		.qkey = attr->qkey,
		.mtu = attr->path_mtu ? UINT32_C(128) << attr->path_mtu : profile->mtu,
		.sq_psn = attr->sq_psn & PSN_MASK,
		.rq_psn = attr->rq_psn & PSN_MASK,
		.access = attr->qp_access_flags & ~lacking,
		.timeout = attr->timeout,
		.retry_count = attr->retry_cnt & 7,
		.rnr_retry = profile->protocol == PROTOCOL_IWARP ? 0 : attr->rnr_retry & 7,
		.min_rnr_timer = attr->min_rnr_timer,
		.max_rd_atomic = attr->max_rd_atomic,
		.max_dest_rd_atomic = attr->max_dest_rd_atomic,
		.notify_drained = attr->en_sqd_async_notify,
	};
}

/*
 * Only rdma_cm can connect an iWARP queue pair, and it marks its addresses with the permissive LID.
 * As on siw, any other address is accepted and ignored, and the move to RTS is then refused.
 */
static bool is_left_unconnected(const struct device_profile *profile,
				const struct ibv_qp_attr *attr)
{
	return profile->protocol == PROTOCOL_IWARP && attr->ah_attr.dlid != PERMISSIVE_LID;
}

static bool model_allows(const struct device_profile *profile, const struct ibv_qp_attr *attr,
			 enum ibv_qp_state to, struct text *why)
{
	if (to == IBV_QPS_SQD && profile->follows_mlx5)
		text_add(why, "a ConnectX cannot drain a send queue");
	else if (to == IBV_QPS_RTS && is_left_unconnected(profile, attr))
		text_add(why, "an iWARP queue pair is connected only through rdma_cm");
	return !*why->bytes;
}

/* On iWARP, SQD stands for a closing connection. librdmacm disconnects by that move. */
static enum ibv_qp_state meant_state(const struct device_profile *profile, enum ibv_qp_state state)
{
	return state == IBV_QPS_SQD && profile->protocol == PROTOCOL_IWARP ? IBV_QPS_ERR : state;
}

static bool may_use_qkey(struct device *device, uint32_t qkey)
{
	return !(qkey & CONTROLLED_QKEY) || has_capability(CAP_NET_RAW) ||
	       leniency_allows(device, LENIENCY_CONTROLLED_QKEY);
}

void qp_change(struct queue_pair *qp, const struct ibv_qp_attr *attr, enum ibv_qp_state to)
{
	apply(qp, to == IBV_QPS_RESET ? &(struct ibv_qp_attr){ 0 } : attr);
	if (to == IBV_QPS_RESET) {
		qp_forget_completions(qp);
		source_gid_release(&qp->source_gid, qp->endpoint.engine);
		endpoint_limit_rate(&qp->endpoint, 0, 0);
	}
	endpoint_set_state(&qp->endpoint, to);
	diagnosis_publish(qp);
}

/* Checks and applies a modification. Returns 0, or an errno with the queue pair unchanged. */
static int modify(struct queue_pair *qp, const struct ibv_qp_attr *given, int mask,
		  struct text *why)
{
	struct endpoint *endpoint = &qp->endpoint;
	const struct device_profile *profile = &device_of(endpoint->engine)->profile;
	enum ibv_qp_state from = endpoint->qp.state;
	enum ibv_qp_state to = mask & IBV_QP_STATE ? meant_state(profile, given->qp_state) : from;
	struct ibv_qp_attr attr = qp->attr;
	int error = check_move(qp, to, mask, why);

	if (error)
		return error;
	if (endpoint->engine->failed && (to != IBV_QPS_ERR || endpoint->engine->inherited))
		return EIO;
	if (from != to)
		attr.en_sqd_async_notify = 0;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (mask & fields[i].bit)
			memcpy((char *)&attr + fields[i].offset,
			       (const char *)given + fields[i].offset, fields[i].size);
	if (!values_are_valid(&attr, mask, profile, why) ||
	    !model_allows(profile, &attr, to, why) ||
	    (mask & IBV_QP_CUR_STATE && given->cur_qp_state != from) ||
	    (mask & IBV_QP_PATH_MIG_STATE && given->path_mig_state != IBV_MIG_MIGRATED))
		return EINVAL;
	if (mask & IBV_QP_QKEY && !may_use_qkey(device_of(endpoint->engine), attr.qkey))
		return EPERM;
	if (mask & IBV_QP_AV && !is_left_unconnected(profile, &attr) &&
	    (error = route(qp, &attr, why)))
		return error;
	/*
	 * Frames were processed while route() waited for rocefab, and one may have caused a
	 * failure.
	 */
	if (endpoint->qp.state != from)
		return EINVAL;

	if (qp->domain && !endpoint->engine->failed)
		return target_modify(qp, &attr, to);
	if (mask & IBV_QP_RATE_LIMIT)
		endpoint_limit_rate(endpoint, attr.rate_limit, 0);
	qp_change(qp, &attr, to);
	return 0;
}

/* Another process may change an XRC target at any time. The checks are then made again. */
static int modify_target(struct queue_pair *qp, const struct ibv_qp_attr *given, int mask,
			 struct text *why)
{
	int error;

	do {
		target_refresh(qp);
		error = modify(qp, given, mask, why);
	} while (error == EAGAIN);
	return error;
}

static void explain_refusal(struct queue_pair *qp, const struct ibv_qp_attr *attr, int mask,
			    const struct text *why)
{
	enum ibv_qp_state from = qp->endpoint.qp.state;
	struct text text = { 0 };

	text_add(&text, "ibv_modify_qp from %s to %s was refused: %s", qp_state_name(from),
		 qp_state_name(mask & IBV_QP_STATE ? attr->qp_state : from), why->bytes);
	send_diagnostic(qp->endpoint.engine, DIAGNOSTIC_EXPLANATION, qp_number(&qp->endpoint.qp),
			&text);
}

int verb_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct queue_pair *qp = qp_of(ibv);

	if (verb_fails_on(qp->endpoint.engine, VERB_modify_qp, qp))
		return errno;
	if (mask & IBV_QP_RATE_LIMIT &&
	    !profile_has(device_of(qp->endpoint.engine), FEATURE_RATE_LIMIT))
		return with_errno(EOPNOTSUPP);
	engine_lock(qp->endpoint.engine);

	struct text why = { 0 };
	int heeded = mask & ~types[qp->type].ignores;
	int error =
		qp->domain ? modify_target(qp, attr, heeded, &why) : modify(qp, attr, heeded, &why);

	if (*why.bytes)
		explain_refusal(qp, attr, mask, &why);
	engine_unlock(qp->endpoint.engine);
	return with_errno(error);
}

/* typical_pkt_sz is not needed, since each frame is paced by its own size. */
int verb_modify_qp_rate_limit(struct ibv_qp *ibv, struct ibv_qp_rate_limit_attr *attr)
{
	struct queue_pair *qp = qp_of(ibv);
	struct engine *engine = qp->endpoint.engine;

	if (verb_fails(ibv->context, VERB_modify_qp_rate_limit))
		return errno;
	if (!profile_has(device_of(engine), FEATURE_RATE_LIMIT))
		return with_errno(EOPNOTSUPP);
	if (attr->comp_mask || (!attr->rate_limit && (attr->max_burst_sz || attr->typical_pkt_sz)))
		return with_errno(EINVAL);

	const struct ibv_qp_attr limit = { .rate_limit = attr->rate_limit };
	struct text why = { 0 };

	engine_lock(engine);

	int error = modify(qp, &limit, IBV_QP_RATE_LIMIT, &why);

	if (!error)
		endpoint_limit_rate(&qp->endpoint, attr->rate_limit, attr->max_burst_sz);
	else if (*why.bytes)
		explain_refusal(qp, &limit, IBV_QP_RATE_LIMIT, &why);
	engine_unlock(engine);
	return with_errno(error);
}

/* Everything is filled in, whatever the mask. */
int verb_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr)
{
	struct queue_pair *qp = qp_of(ibv);
	const struct qp *transport = &qp->endpoint.qp;

	if (verb_fails(ibv->context, VERB_query_qp))
		return errno;
	(void)mask;
	engine_lock(qp->endpoint.engine);

	uint64_t expected = qp->domain ? target_refresh(qp) : qp_expected_sequence(transport);

	*attr = qp->attr;
	attr->qp_state = attr->cur_qp_state = transport->state;
	attr->sq_draining = qp_is_draining(transport);
	attr->sq_psn = (attr->sq_psn + (uint32_t)qp_sent_sequence(transport)) & PSN_MASK;
	attr->rq_psn = (attr->rq_psn + (uint32_t)expected) & PSN_MASK;
	attr->retry_cnt = transport->attributes.retry_count;
	attr->rnr_retry = transport->attributes.rnr_retry;
	if (attr->ah_attr.is_global && profile_of(ibv->context)->protocol == PROTOCOL_ROCE)
		attr->ah_attr.grh.hop_limit = transport->attributes.path.hop_limit;
	engine_unlock(qp->endpoint.engine);

	if (qp->type == IBV_QPT_UD)
		attr->path_mtu = profile_mtu(profile_of(ibv->context));
	attr->cap = qp->cap;
	*init_attr = (struct ibv_qp_init_attr){
		.qp_context = ibv->qp_context,
		.send_cq = ibv->send_cq,
		.recv_cq = ibv->recv_cq,
		.srq = ibv->srq,
		.cap = qp->cap,
		.qp_type = qp->type,
		.sq_sig_all = transport->signal_all,
	};
	return 0;
}
