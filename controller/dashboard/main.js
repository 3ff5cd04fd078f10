// Shows the page that the address names.

import {addressOf, currentAddress} from './addresses.js';
import {byId, h, patch} from './dom.js';
import {jobList} from './job_list.js';
import {jobPage} from './job_page.js';
import {keepLooking, oneAtATime} from './polling.js';
import {learnAboutServer} from './server.js';
import {currentToken, signOut, whenSessionChanges} from './session.js';
import {signInPage} from './sign_in_page.js';
import {sweepList} from './sweep_list.js';
import {sweepPage} from './sweep_page.js';
import {startTheme} from './theme.js';
import {problemNotice} from './widgets.js';

const SECTIONS = {
  jobs: {title: 'Jobs', list: jobList, page: jobPage},
  sweeps: {title: 'Sweeps', list: sweepList, page: sweepPage},
};

const pages = oneAtATime(new AbortController().signal);

function showPage(whySignedOut = '') {
  const signal = pages.begin();
  const address = currentAddress();
  const isSignedIn = currentToken() !== null;
  const links = Object.entries(SECTIONS).map(([kind, {title}]) => {
    return h('a', {href: addressOf(kind), 'aria-current': kind === address.kind && 'true'}, title);
  });
  patch(byId('sections'), ...(isSignedIn ? links : []));
  byId('sign-out').hidden = !isSignedIn;

  const {list, page} = SECTIONS[address.kind];
  const make = address.id ? page : list;
  const shown = isSignedIn ? make(address, signal) : signInPage(whySignedOut, signal);
  byId('page').replaceChildren(shown);
  scrollTo(0, 0);
  // The keyboard starts from the page's content, and not again from its header.
  shown.querySelector(isSignedIn ? 'h1' : 'input')?.focus({preventScroll: true});
}

async function start() {
  startTheme(byId('theme'));
  const notice = problemNotice();
  byId('page').replaceChildren(notice.element);
  const signal = pages.begin();
  await keepLooking(signal, () => learnAboutServer(signal).then(() => null), notice.show);
  byId('sign-out').addEventListener('click', () => signOut());
  addEventListener('hashchange', () => showPage());
  whenSessionChanges(showPage);
  showPage();
}

start();
