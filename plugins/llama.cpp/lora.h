/* Follows LoRA adapters through libllama: the base that each names, what lies behind a refusal,
 * and the tensors that the model's graph never asks for. */
#pragma once

#include <archreg/plugin.h>

/* The engine is about to load this file. Notes it as the part in hand, with its base. */
void begin_lora(const archreg_rehearsal* rehearsal, const char* path);

/* The engine has loaded it as `adapter`. */
void keep_lora(const archreg_rehearsal* rehearsal, const void* adapter);

/* The engine has refused it with `message`, which tells neither shapes nor architectures. Reports
 * the first, and adds the second to the message. */
void explain_lora(const archreg_rehearsal* rehearsal, const void* model, char* message,
                  size_t size);

/* Call it once the engine has built its graphs. */
void report_unapplied_loras(const archreg_rehearsal* rehearsal);
