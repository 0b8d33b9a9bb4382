// Package browser tests the page that nodetrail report writes, in headless Chromium. Run it with make browser-test.
package browser
