/* Changes to a launch that archreg's search for a fix may rehearse. docs/adapters.md has the form.
 */
#pragma once

#include <archreg/plugin.h>

#define TRY "try"
#define RESORT "resort"

__attribute__((format(printf, 3, 4))) void propose(const archreg_rehearsal* rehearsal,
                                                   const char* kind, const char* format, ...);

/* Whether the launch has it off, by its own words or by this build's default. */
bool lacks_flash_attention(const archreg_rehearsal* rehearsal);

/* The change that turns it on, as this build spells it. */
const char* with_flash_attention(void);

/* Proposes what errors.yaml cannot, because it depends on the build or on the arguments. */
void propose_for_refusal(const archreg_rehearsal* rehearsal, const char* message);
