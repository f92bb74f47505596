/*
 * mod-full-answers: a positive answer also carries the apex NS RRset, for which knotd then adds
 * the addresses. With DNSSEC that makes three signatures.
 *
 * knotd silently leaves out additional records that do not fit, so one transport would carry a
 * smaller answer than another. Here a response is either whole or has TC set.
 *
 * A truncated response is bare: header, question and OPT. The module stands in for BIND, the
 * server of the published measurements, and the records that knotd leaves in would count as
 * bytes on the wire that those measurements do not have.
 *
 * knotd runs the sections' hooks only for a zone's modules, but ends a query with the global ones.
 * For mod-stats to count what is sent, list this module before it among those too.
 */

#include <string.h>

#include <knot/module.h>

/* The query in progress. knotd runs all of a query's hooks in turn on one thread. */
static _Thread_local struct {
	bool watched;   /* The authority section is done, and the limit below is set aside. */
	bool completed; /* knotd came to the end of the additional section. */
	size_t limit;   /* The size that the client takes. */
} current;

static bool wants_name_servers(knotd_in_state_t state, const knot_pkt_t *response,
                               const knot_rrset_t *ns)
{
	uint16_t qtype = knot_pkt_qtype(response);
	if (state != KNOTD_IN_STATE_HIT || knot_rrset_empty(ns) ||
	    qtype == KNOT_RRTYPE_DNSKEY || qtype == KNOT_RRTYPE_DS) {
		return false;
	}
	for (uint16_t i = 0; i < response->rrset_count; i++) {
		const knot_rrset_t *present = &response->rr[i];
		if (present->type == KNOT_RRTYPE_NS && knot_dname_is_equal(present->owner, ns->owner)) {
			return false;
		}
	}
	return true;
}

/* RRSIGs are sorted by the type that they cover, so those over NS are a slice of the apex's. */
static knot_rrset_t name_server_signatures(knotd_qdata_t *query)
{
	knot_rrset_t signatures = knotd_qdata_zone_apex_rrset(query, KNOT_RRTYPE_RRSIG);
	knot_rdataset_t slice = { 0 };
	knot_rdata_t *rdata = signatures.rrs.rdata;
	for (uint16_t i = 0; i < signatures.rrs.count; i++, rdata = knot_rdataset_next(rdata)) {
		if (knot_rrsig_type_covered(rdata) == KNOT_RRTYPE_NS) {
			if (slice.count++ == 0) {
				slice.rdata = rdata;
			}
			slice.size += knot_rdata_size(rdata->len);
		}
	}
	signatures.rrs = slice;
	return signatures;
}

static int put_name_servers(knot_pkt_t *response, knotd_qdata_t *query, const knot_rrset_t *ns)
{
	int status = knot_pkt_put(response, KNOT_COMPR_HINT_NONE, ns, KNOT_PF_NULL);
	if (status != KNOT_EOK || !knot_pkt_has_dnssec(query->query)) {
		return status;
	}
	knot_rrset_t signatures = name_server_signatures(query);
	if (knot_rrset_empty(&signatures)) {
		return KNOT_EOK;
	}
	return knot_pkt_put(response, KNOT_COMPR_HINT_NONE, &signatures, KNOT_PF_ORIGTTL);
}

static knotd_in_state_t after_authority(knotd_in_state_t state, knot_pkt_t *response,
                                        knotd_qdata_t *query, knotd_mod_t *module)
{
	(void)module;
	knot_rrset_t ns = knotd_qdata_zone_apex_rrset(query, KNOT_RRTYPE_NS);
	if (wants_name_servers(state, response, &ns)) {
		int status = put_name_servers(response, query, &ns);
		if (status != KNOT_EOK) {
			return status == KNOT_ESPACE ? KNOTD_IN_STATE_TRUNC : KNOTD_IN_STATE_ERROR;
		}
	}

	/*
	 * Let knotd write the whole additional section, to see its size. Its buffers hold the
	 * largest message, except with XDP. A TSIG would not survive the cut in after_query.
	 */
	if (query->params->xdp_msg == NULL && !knot_pkt_has_tsig(query->query)) {
		current.watched = true;
		current.completed = false;
		current.limit = response->max_size;
		response->max_size = KNOT_WIRE_MAX_PKTSIZE;
	}
	return state;
}

/* knotd skips this hook when it has run out of room. */
static knotd_in_state_t after_additional(knotd_in_state_t state, knot_pkt_t *response,
                                         knotd_qdata_t *query, knotd_mod_t *module)
{
	(void)response, (void)query, (void)module;
	current.completed = true;
	return state;
}

static void truncate_bare(knot_pkt_t *response, knotd_qdata_t *query)
{
	response->size = KNOT_WIRE_HEADER_SIZE + knot_pkt_question_size(response);
	knot_wire_set_ancount(response->wire, 0);
	knot_wire_set_nscount(response->wire, 0);
	knot_wire_set_arcount(response->wire, 0);
	knot_wire_set_tc(response->wire);
	if (!knot_rrset_empty(&query->opt_rr)) {
		/* Room for it was reserved from the start. */
		knot_pkt_put(response, KNOT_COMPR_HINT_NOCOMP, &query->opt_rr, KNOT_PF_NULL);
	}
}

static knotd_state_t after_query(knotd_state_t state, knot_pkt_t *response, knotd_qdata_t *query,
                                 knotd_mod_t *module)
{
	(void)module;
	bool cut = knot_wire_get_tc(response->wire);
	if (current.watched) {
		current.watched = false;
		response->max_size = current.limit;
		cut = cut || !current.completed || response->size > current.limit;
	}
	if (cut && state == KNOTD_STATE_DONE && !knot_pkt_has_tsig(query->query)) {
		truncate_bare(response, query);
	}
	return state;
}

static int load(knotd_mod_t *module)
{
	int status = knotd_mod_in_hook(module, KNOTD_STAGE_AUTHORITY, after_authority);
	if (status == KNOT_EOK) {
		status = knotd_mod_in_hook(module, KNOTD_STAGE_ADDITIONAL, after_additional);
	}
	if (status == KNOT_EOK) {
		status = knotd_mod_hook(module, KNOTD_STAGE_END, after_query);
	}
	return status;
}

/* Defined in lib.rs. */
extern size_t knotd_mod_api[16];

__attribute__((constructor)) static void describe(void)
{
	static const knotd_mod_api_t api = {
		.version = KNOTD_MOD_ABI_VERSION,
		.name = KNOTD_MOD_NAME_PREFIX "full-answers",
		.flags = KNOTD_MOD_FLAG_SCOPE_ANY | KNOTD_MOD_FLAG_OPT_CONF,
		.load = load,
	};
	_Static_assert(sizeof(api) <= sizeof(knotd_mod_api), "lib.rs reserves too little");
	memcpy(knotd_mod_api, &api, sizeof(api));
}
