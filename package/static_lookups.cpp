// For the static muster alone, which cannot load the modules that a system's nsswitch.conf names.
#include <nss.h>

#include <initializer_list>

namespace {

[[gnu::constructor]] void look_up_without_modules() {
  __nss_configure_lookup("hosts", "files dns");
  for (const char* database : {"passwd", "group", "services"})
    __nss_configure_lookup(database, "files");
}

}  // namespace
