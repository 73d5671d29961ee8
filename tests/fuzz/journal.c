/* Journals and step descriptions, and what is made of their facts. */
#include "stepd/shared/journal.h"
#include "slurmd/diag/account.h"
#include "stepd/shared/spec.h"
#include "stepd/shared/verdict.h"
#include "tests/fuzz/fuzz.h"

#include <zlib.h>

static void use_facts(const struct facts *facts)
{
    AUTO_FACTS struct facts again = { 0 };
    facts_add_all(&again, facts);
    facts_add_all(&again, facts);
    assert(again.log_size == facts->log_size);
    if (!facts->accepted_us)
        return;
    verdict_of(facts, &(struct cgroup_usage){ 0 });
    json_decref(account_of(facts));
}

static void read_journal(const uint8_t *data, size_t size)
{
    AUTO_FACTS struct facts facts = { 0 };
    size_t sound;
    enum journal_state state = journal_parse(data, size, &facts, &sound);
    assert(sound <= size && (state != JOURNAL_SOUND || sound == size));
    use_facts(&facts);
}

static void read_description(const uint8_t *data, size_t size)
{
    AUTO_FACTS struct facts facts = { 0 };
    struct step_spec spec = { 0 };
    struct err err;
    if (spec_parse(&spec, (const char *)data, size, &err) == 0) {
        spec_to_facts(&spec, &facts);
        use_facts(&facts);
    }
    spec_clear(&spec);
}

/* A description begins with records, as a journal does after its header. */
enum {
    HEADER_SIZE = 8
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_journal(data, size);
    if (size > HEADER_SIZE)
        read_description(data + HEADER_SIZE, size - HEADER_SIZE);
    return 0;
}

/* Mostly mends the checksums, or no change would get past them. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    size = LLVMFuzzerMutate(data, size, most);
    struct record head;
    for (size_t at = HEADER_SIZE, length; seed % 8 && at + RECORD_HEADER_SIZE <= size;
         at += length) {
        memcpy(&head, data + at, RECORD_HEADER_SIZE);
        length = RECORD_HEADER_SIZE + head.size;
        if (at + length > size)
            break;
        size_t skipped = sizeof head.checksum;
        head.checksum = crc32(0, data + at + skipped, length - skipped);
        memcpy(data + at, &head.checksum, skipped);
    }
    return size;
}
