/* How long views and acknowledgements hold, and when the controller has saved what it took. */
#include "slurmd/reconcile/driver.h"

#include <string.h>

static const double CONTACT_INTERVAL = 5;
/* Of SlurmdTimeout. The controller calls a node at least every two thirds of that. */
static const double LONGEST_SILENCE = 0.9;

static void raise_epoch(struct driver *driver, bool was_deaf)
{
    driver->world.epoch++;
    driver->world.saved_before = 0;
    driver->epoch_began = driver->world.now;
    driver->is_epoch_new = true;
    memset(driver->contacts, 0, sizeof driver->contacts);
    if (was_deaf) {
        driver->world.deaf_in = driver->world.epoch;
        driver->last_called_at = driver->world.now;
    }
    driver->owner->wake(driver, 0);
}

/* The controller sets a silent node down, and requeues its jobs without a word to it. */
void driver_look(struct driver *driver, struct local_job *job)
{
    const struct world *world = &driver->world;
    driver->owner->look(driver, job);
    if (job)
        job->was_suspended |= job->is_suspended;
    if (world->slurmd_timeout && driver->last_called_at &&
        world->now > driver->last_called_at + LONGEST_SILENCE * world->slurmd_timeout)
        raise_epoch(driver, true);
}

void driver_doubt(struct driver *driver)
{
    driver_look(driver, NULL);
    raise_epoch(driver, false);
}

void driver_note_deafness(struct driver *driver)
{
    driver_look(driver, NULL);
    raise_epoch(driver, true);
}

/*
 * slurmctld acknowledges a message before it saves it. We take it as saved once:
 *  1. we have heard from a controller at least 15 s after the acknowledgement, and
 *  2. we hear from one again 45 s after that, with no REQUEST_NODE_REGISTRATION_STATUS between.
 * A restarted controller sends that request within about 5 s, which raises the epoch. Without one,
 * the controller in 1 was the original, and it has had time to save.
 */
void driver_note_contact(struct driver *driver, bool has_called)
{
    double *contacts = driver->contacts;
    driver_look(driver, NULL);
    double now = driver->world.now;
    if (has_called)
        driver->last_called_at = now;
    if (driver->outbox.not_before > now) {
        outbox_note_contact(&driver->outbox, now, driver->owner->chance(driver));
        driver->owner->wake(driver, 0);
    }
    if (now < contacts[0] + CONTACT_INTERVAL)
        return;
    memmove(contacts + 1, contacts, sizeof driver->contacts - sizeof *contacts);
    contacts[0] = now;
    for (size_t i = 1; i < COUNT_OF(driver->contacts) && contacts[i]; i++)
        if (now > contacts[i] + CONTROLLER_TIME_TO_CALL)
            driver->world.saved_before =
                MAX(driver->world.saved_before, contacts[i] - CONTROLLER_TIME_TO_SAVE);
    for (struct local_job *job = driver->jobs; job && driver->world.saved_before; job = job->next)
        driver_poke(driver, job);
}
