/* Proposes changes to a launch whose --chat-template is not what the server takes it for. */
#pragma once

#include <archreg/plugin.h>

/* Writes this build's names, with commas between them. */
void list_built_in_templates(char* text, size_t size);

/* The server's parser has refused the template. */
void propose_for_refused_template(const archreg_rehearsal* rehearsal);

/* The prompt lacks the user's words, as it does where Jinja takes a name for a template. */
void propose_for_empty_prompt(const archreg_rehearsal* rehearsal);

/* The server cannot use the template in the way that the launch has it read. */
void propose_jinja(const archreg_rehearsal* rehearsal);

/* The model has a template of its own, which can take the place of one that the launch names. */
void propose_own_template(const archreg_rehearsal* rehearsal);
