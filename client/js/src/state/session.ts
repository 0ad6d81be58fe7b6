/** One run's dealings with storage: it follows consent, and commits events in transactions. */

import { parse } from "../json.js";
import type { Loaded } from "../manifest.js";
import { messageOf } from "../mistakes.js";
import { PARALLEL_UPLOADS } from "../policy.js";
import { count } from "../privacy/budget.js";
import { type Draw, newRecorder } from "../privacy/events.js";
import { dayOf, endsRun } from "../privacy/metric.js";
import {
  advance,
  type Device,
  newDevice,
  releasePaddedDays,
  sealForLeaving,
  type Upload,
} from "../privacy/queue.js";
import { prepay, redeem } from "../privacy/runs.js";
import { commit, randomRank } from "../privacy/spending.js";
import { withheld } from "../privacy/terms.js";
import { systemNoise as noise } from "../random.js";
import { choose, type Decision, decide, type Outside } from "./consent.js";
import { eventsIn, type Note, noteOf, REFUSAL, readNote } from "./notes.js";
import { adoptRunning, emptyQueue, routeOf } from "./routes.js";
import type { Change, Store } from "./storage.js";
import { EMPTY, readState, type State, writeState } from "./stored.js";

/** Runs in a transaction, after the commit, and only with consent. */
export type Action<T> = (state: State, device: Device, now: number) => T;

export interface Settings {
  storage: Store;
  labels: string[];
  /** The app's default consent. */
  preset?: boolean;
  outside(): Outside;
  clock(): number;
  /** The run may end at a moment when storage cannot be waited for. */
  abrupt?: boolean;
  /** Write down what a note says of uploads. */
  noted(state: State, note: Note): void;
  /** Called after each transaction that was waited for. */
  changed(): void;
}

/** Events belong to the choice under which they were recorded, so each choice begins a span. */
interface Span {
  recorder: ReturnType<typeof newRecorder>;
  /** For the reports that the recorder makes as its run ends. They are paid for. */
  tickets: Upload[];
  /** Taken from the recorder, and not yet stored. */
  taken: Draw[];
  /** Until it is stored. Only a yes waits for that, and a no holds even if it never can be. */
  choice?: [boolean | undefined];
  /** Why this client stays off, though no choice was stored. */
  halted?: string;
  /** Unknown until storage has answered. */
  on?: boolean;
}

export type Session = ReturnType<typeof newSession>;

export function newSession(app: Loaded, settings: Settings) {
  const { storage, labels, preset, outside, clock } = settings;
  const [began, route] = [clock(), routeOf(app)];
  const newRun = () => ({ recorder: newRecorder(app, () => randomRank(noise)), tickets: [] });
  /** Those that may still have something to store. The last is the current one. */
  const spans: Span[] = [{ ...newRun(), taken: [] }];
  let turn: Promise<unknown> = Promise.resolve();
  let underWay: { stored(): void } | undefined;

  const decision = (state: State, { choice, halted }: Span, around = outside()): Decision =>
    halted
      ? ["off", halted]
      : decide(around, choice && !choice[0] ? { ...state, choice: choice[0] } : state, preset);

  function read(text: string, day: number) {
    const state = readState(text, route, day, noise);
    // Clearing the site's data does not take a no back, while a client remembers it.
    const { choice } = session.seen;
    if (state.choice === undefined && !state.forgotten && !choice) state.choice = choice;
    return state;
  }

  /** The span's events that are not yet stored. They stay in `taken` until they are. */
  function unstored(span: Span) {
    span.taken.push(span.recorder.take());
    return [...span.taken];
  }

  function transaction<T>(span: Span, action?: Action<T>) {
    let draws: Draw[] | undefined;
    let state = session.seen;
    let result: T | undefined;
    let carried = 0;
    let bought: Upload[] = [];
    let { tickets } = span;

    const change: Change = (text = EMPTY, appended = []) => {
      const [now, around] = [clock(), outside()];
      const day = dayOf(now);
      state = read(text, day);
      [result, carried, bought] = [undefined, 0, []];
      if (appended.includes(REFUSAL)) choose(state, false, app, day);
      // Another run may have appended events before it heard of a no.
      const allowed = decide({ ...around, signal: undefined }, state, preset)[0] === "on";
      const notes = allowed ? appended.map((it) => readNote(it, route)) : [];
      if (span.choice) {
        choose(state, span.choice[0], app, day);
        state.lifted = around.switchedOff;
      }
      if (decision(state, span, around)[0] === "on") {
        state.device ??= { ...newDevice(day, noise), ...(storage.now && { secret: secret() }) };
        const { device, elsewhere } = state;
        draws ??= unstored(span);
        const batches = [...notes, ...draws.map((draw) => draw(noise, device.secret))];
        carried = session.lost;
        count(device.dropped, "unusable_state", carried);
        for (const it of batches) settings.noted(state, it);
        const silent = withheld(app, state.terms, day);
        const covered = app.metrics.filter((it) => !silent.includes(it));
        if (elsewhere) adoptRunning(device, elsewhere, route, covered);
        releasePaddedDays(device, began);
        commit(device, app, labels, batches, now, noise, state.terms);
        if (settings.abrupt && span === session.span) {
          tickets = span.tickets;
          const unpaid = span.recorder
            .ending()
            .filter((it) => !tickets.some(({ metric }) => metric === it.name));
          bought = prepay(device, app, labels, unpaid, now, noise, state.terms);
        }
        advance(device, now);
        if (elsewhere) {
          const other = { ...device, ...elsewhere };
          advance(other, now);
          elsewhere.uploads = other.uploads;
        }
        if (settings.abrupt) sealForLeaving(device, app.relay ? 1 : PARALLEL_UPLOADS);
        result = action?.(state, device, now);
      } else {
        Object.assign(span, newRun(), { taken: [] });
        if (allowed && !span.choice && (around.buildMachine || span.halted)) return;
        if (state.device) Object.assign(state.device, emptyQueue());
        state.elsewhere = undefined;
      }
      const changed = writeState(state, route);
      return changed === text && !appended.length ? undefined : changed;
    };

    function stored() {
      session.lost -= carried;
      carried = 0;
      tickets.push(...bought.splice(0));
      session.seen = state;
      session.problem = span.choice = undefined;
      span.taken = span.taken.filter((it) => !draws?.includes(it));
      span.on = decision(state, span)[0] === "on";
      return { result };
    }

    function failed(error: unknown) {
      session.problem = `the state cannot be used: ${messageOf(error)}`;
      if (span.choice?.[0] !== false) span.choice = undefined;
      if (decision(state, span)[0] !== "on") return;
      for (const draw of unstored(span)) session.lost += eventsIn(draw(noise, ""));
      span.taken = [];
    }

    return { change, stored, failed };
  }

  const secret = () => storage.now?.secret() as string;

  /** What may be appended of these events, if there are any. */
  function note(draw: Draw, state: State, secret: string) {
    const batch: Note = draw(noise, secret);
    // The commit will drop these events, and no yes covers storing their raw values.
    for (const it of batch.events)
      if (withheld(app, state.terms, it.day).some(({ name }) => name === it.metric)) it.held = null;
    return batch.events.length || batch.paid?.length || batch.tried
      ? noteOf(batch, route)
      : undefined;
  }

  /** A commit pads each day that a note names. If only events named one, it would show them. */
  const quietDay: Draw = () => ({
    dropped: {},
    events: app.metrics
      .filter((it) => it.idle !== null && !endsRun(it))
      .slice(0, 1)
      .map(({ name: metric, fingerprint }) => {
        return { metric, fingerprint, day: dayOf(clock()), count: 0, reports: [], held: null };
      }),
  });

  /** Where that is not possible, the next transaction takes it. */
  function append(draw: Draw) {
    const { span, seen } = session;
    const keep = () => span.taken.push(draw);
    try {
      const text = storage.append && seen.device && note(draw, seen, seen.device.secret);
      text ? storage.append?.(text).catch(keep) : keep();
    } catch {
      keep();
    }
  }

  /**
   * Transactions take turns, and give undefined if they fail. Where a run can end at any moment,
   * its events are appended first.
   */
  function transact<T>(action?: Action<T>) {
    const { span } = session;
    if (storage.append && span.on) append(span.recorder.take());
    const done = turn.then(async () => {
      const it = transaction(span, action);
      spans.splice(0, spans.indexOf(span));
      underWay = it;
      try {
        await storage.update(it.change);
        return it.stored();
      } catch (error) {
        if (underWay === it) it.failed(error);
      } finally {
        underWay = undefined;
        settings.changed();
      }
    });
    turn = done;
    return done;
  }

  /**
   * Store all that is in memory before returning, for a process that is ending. Only a choice waits
   * for another process, for `patience` seconds. Events that would have to wait are appended.
   */
  function storeNow<T>(patience: number, action?: Action<T>) {
    const { now } = storage;
    if (!now) return;
    if (now.interrupt()) underWay?.stored();
    underWay = undefined;
    let result: T | undefined;
    for (const span of spans) {
      const it = transaction(span, span === session.span ? action : undefined);
      try {
        now.update(it.change, span.choice ? patience : 0);
        result = it.stored().result;
      } catch {
        try {
          if (now.interrupt()) it.stored();
          const stateNow = () => read(now.read() ?? EMPTY, dayOf(clock()));
          let state = stateNow();
          if (span.choice?.[0] === false || decision(state, span)[0] !== "on") continue;
          const shared = state.device?.secret ?? secret();
          if (!state.device) state = stateNow(); // the shared secret goes once a device is stored
          span.taken.unshift(quietDay);
          for (const draw of unstored(span)) {
            const text = note(draw, state, state.device?.secret ?? shared);
            if (text) now.append(text);
            span.taken.shift();
          }
        } catch (error) {
          it.failed(error);
        }
      }
    }
    return result;
  }

  function begin(span: Partial<Span>) {
    session.span = { ...newRun(), taken: [], ...span };
    spans.push(session.span);
    return transact();
  }

  const session = {
    span: spans[0],
    /** The state after the last transaction. */
    seen: parse<State>(EMPTY),
    problem: undefined as string | undefined,
    /** Events that could not be stored, until that can be counted in the state. */
    lost: 0,
    transact,
    storeNow,
    decision: () => decision(session.seen, session.span),
    /** Undefined if the choice could not be stored. */
    choose(choice: boolean | undefined) {
      if (choice === false) {
        try {
          storage.append?.(REFUSAL).catch(() => {});
        } catch {} // the storage is not open, and the transaction will open it
        return begin({ choice: [choice], on: false });
      }
      // The run goes on, but its events so far belong to the earlier choice.
      const { span } = session;
      const { recorder, tickets } = span;
      transact();
      unstored(span);
      Object.assign(span, newRun());
      return begin({ choice: [choice], recorder, tickets });
    },
    /** Make the run's reports. `take` gets those that were paid for, and a commit gets the rest. */
    endRun(take?: (paid: Upload[]) => void) {
      const { recorder, tickets, on } = session.span;
      if (on === false) return;
      redeem(recorder, tickets, dayOf(clock()), noise, session.seen.device?.secret ?? "", (paid) =>
        take?.(paid.map((it) => ({ ...it, route }))),
      );
    },
    /** Store this with the next transaction, or sooner. */
    note: (it: Partial<Note>) => append(() => ({ events: [], dropped: {}, ...it })),
    /** Turn this client off until the next choice, and store nothing. */
    halt: (halted: string) => begin({ halted, on: false }),
  };
  return session;
}
