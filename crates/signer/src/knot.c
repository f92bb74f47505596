/* Hides the layout of Knot's structures, which changes between releases, from knot.rs. */

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <libknot/descriptor.h>
#include <libknot/rrset-dump.h>
#include <libzscanner/scanner.h>

enum step_kind { STEP_END, STEP_RECORD, STEP_INCLUDE, STEP_UNKNOWN_TYPE, STEP_UNCLOSED, STEP_ERROR };

struct step {
	const uint8_t *owner;
	const uint8_t *rdata;
	const char *text;   /* The error message or the included file's name. */
	const char *origin; /* The included file's origin. */
	size_t owner_length;
	size_t rdata_length;
	size_t offset;
	uint64_t line;
	uint32_t ttl;
	uint32_t default_ttl;
	uint16_t type;
};

void pqdns_scanner_free(zs_scanner_t *scanner)
{
	zs_deinit(scanner);
	free(scanner);
}

zs_scanner_t *pqdns_scanner_new(const char *text, size_t length, const char *origin,
                                const char *folder, uint32_t ttl)
{
	zs_scanner_t *scanner = calloc(1, sizeof(*scanner));
	if (scanner == NULL) {
		return NULL;
	}
	if (zs_init(scanner, origin, KNOT_CLASS_IN, ttl) == 0 &&
	    zs_set_input_string(scanner, text, length) == 0) {
		free(scanner->path);
		scanner->path = strdup(folder);
		if (scanner->path != NULL) {
			return scanner;
		}
	}
	pqdns_scanner_free(scanner);
	return NULL;
}

int pqdns_scanner_next(zs_scanner_t *scanner, const char *text, struct step *step)
{
	int status = zs_parse_record(scanner);
	*step = (struct step){
		.owner = scanner->r_owner,
		.rdata = scanner->r_data,
		.text = scanner->include_filename,
		.origin = (const char *)scanner->buffer,
		.owner_length = scanner->r_owner_length,
		.rdata_length = scanner->r_data_length,
		.offset = (uintptr_t)scanner->input.current - (uintptr_t)text,
		.line = scanner->line_counter,
		.ttl = scanner->r_ttl,
		.default_ttl = scanner->default_ttl,
		.type = scanner->r_type,
	};
	if (status != 0 || scanner->state == ZS_STATE_ERROR) {
		step->text = zs_strerror(scanner->error.code);
		switch (scanner->error.code) {
		case ZS_UNSUPPORTED_TYPE:   return STEP_UNKNOWN_TYPE;
		case ZS_UNCLOSED_MULTILINE: return STEP_UNCLOSED;
		default:                    return STEP_ERROR;
		}
	}
	switch (scanner->state) {
	case ZS_STATE_DATA:
		return STEP_RECORD;
	case ZS_STATE_INCLUDE:
		/* The scanner leaves the directive on its unchecked stack, which 16 would overrun. */
		scanner->top = 0;
		return STEP_INCLUDE;
	default:
		return STEP_END;
	}
}

/* Returns the length of the text, or a negative number for malformed data. */
int pqdns_rdata_text(uint16_t type, const uint8_t *data, uint16_t length, char *text, size_t room)
{
	/* Knot dates a time within 68 years of `now`, and reads only those from 1970 to 2106. */
	static const knot_dump_style_t style = { .human_timestamp = true, .now = 1u << 31 };
	uint16_t storage[knot_rdata_size(length) / sizeof(uint16_t)];
	knot_rdata_t *rdata = (knot_rdata_t *)storage;
	knot_rdata_init(rdata, length, data);

	knot_rrset_t rrset;
	knot_rrset_init(&rrset, (knot_dname_t *)"", type, KNOT_CLASS_IN, 0);
	rrset.rrs = (knot_rdataset_t){ .count = 1, .size = sizeof(storage), .rdata = rdata };
	return knot_rrset_txt_dump_data(&rrset, 0, text, room, &style);
}

void pqdns_time_text(uint32_t seconds, char *text, size_t room)
{
	time_t time = seconds;
	struct tm parts;
	strftime(text, room, "%Y%m%d%H%M%S", gmtime_r(&time, &parts));
}
