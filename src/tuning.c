/* The sweep's settings, and the file in which `make tune` leaves them. */
#include "tape.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define TUNING_VERSION 1UL
#define BLANKS " \t\r\n"

typedef struct {
  dt_tape *tape;
  const char *path;
  unsigned line;
  bool has_version;
} reader;

static bool refuse(const reader *r, const char *word, const char *why) {
  return dti_fail(r->tape, DT_ERROR_ARGUMENT, "the tuning file %s, line %u: '%.40s' %s", r->path,
                  r->line, word, why);
}

static bool take_version(reader *r, const char *name, unsigned long value) {
  if (strcmp(name, "devtape-tuning") != 0)
    return refuse(r, name, "stands where 'devtape-tuning 1' is expected");
  r->has_version = true;
  return value == TUNING_VERSION ||
         refuse(r, name, "has a version that this library does not know; run `make tune` again");
}

static bool take_setting(const reader *r, const char *name, unsigned long value) {
  dti_tuning *tuning = &r->tape->tuning;
  const struct {
    const char *name;
    uint32_t *field;
    unsigned long least, most;
    const char *rule;
  } settings[] = {{"block", &tuning->block, 64, 512, "must be 64, 128, 256 or 512"},
                  {"window", &tuning->window, 8, 64, "must be 8, 16, 32 or 64"},
                  {"copies", &tuning->copies, 1, 256, "must be a power of two from 1 to 256"},
                  {"prefetch", &tuning->prefetch, 0, 1, "must be 0 or 1"}};
  for (size_t k = 0; k < sizeof settings / sizeof *settings; k++) {
    if (strcmp(name, settings[k].name) != 0)
      continue;
    if (value < settings[k].least || value > settings[k].most || (value & (value - 1)))
      return refuse(r, name, settings[k].rule);
    *settings[k].field = (uint32_t)value;
    return true;
  }
  return refuse(r, name, "is not a setting: they are block, window, copies and prefetch");
}

static bool take_line(reader *r, char *text) {
  if (r->line == 1 && strncmp(text, "\xef\xbb\xbf", 3) == 0)
    text += 3;
  text[strcspn(text, "#")] = 0;
  char *rest, *end;
  const char *name = strtok_r(text, BLANKS, &rest);
  if (!name)
    return true;
  const char *number = strtok_r(NULL, BLANKS, &rest);
  unsigned long value = strtoul(number ? number : "", &end, 10);
  if (!number || *end || strtok_r(NULL, BLANKS, &rest))
    return refuse(r, name, "must be followed by one whole number");
  return r->has_version ? take_setting(r, name, value) : take_version(r, name, value);
}

/* Reads up to the next line break of any kind. What does not fit must be within a comment. */
static bool next_line(FILE *file, char *text, size_t bytes) {
  size_t n = 0;
  int c;
  while ((c = getc(file)) != EOF && c != '\n' && c != '\r' && n + 1 < bytes)
    if (!n || text[n - 1] != '#')
      text[n++] = (char)(c ? c : '?');
  int after = c == '\r' ? getc(file) : '\n';
  if (after != '\n' && after != EOF)
    (void)ungetc(after, file);
  text[n] = 0;
  return n || c != EOF;
}

bool dti_read_tuning(dt_tape *tape, const char *path) {
  tape->tuning = (dti_tuning){.block = 128, .window = 32, .copies = 256, .prefetch = 1};
  if (!path)
    return true;
  FILE *file = fopen(path, "rb");
  if (!file)
    return dti_fail(tape, DT_ERROR_ARGUMENT, "can't open the tuning file %s: %s", path,
                    strerror(errno));
  reader r = {tape, path, 1, false};
  char text[256];
  bool good = true;
  for (; good && next_line(file, text, sizeof text); r.line++)
    good = take_line(&r, text);
  if (good && (ferror(file) || !r.has_version))
    good = dti_fail(tape, DT_ERROR_ARGUMENT, "the tuning file %s %s", path,
                    ferror(file) ? "can't be read" : "is empty");
  (void)fclose(file);
  return good;
}
